version: 1
controllers:
	- name: app
