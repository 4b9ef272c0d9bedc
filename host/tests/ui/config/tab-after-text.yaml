version: 1
controllers:
  - name: app
	workers: 2
