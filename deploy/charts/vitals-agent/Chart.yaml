apiVersion: v2
name: vitals-agent
description: Reports the state of a cluster's addons to a Vitals hub
version: 0.1.0
appVersion: 0.1.0
