version: 1
controllers: []
---
version: 1
