apiVersion: v2
name: snodo-bot
description: Turns labelled issues into validated change requests.
version: 0.1.0
# From 1.33, user namespaces and procMount are on by default.
kubeVersion: ">=1.33.0-0"
