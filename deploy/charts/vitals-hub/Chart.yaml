apiVersion: v2
name: vitals-hub
description: Tells whether each addon works on each cluster of a fleet and, if not, why
version: 0.1.0
appVersion: 0.1.0
