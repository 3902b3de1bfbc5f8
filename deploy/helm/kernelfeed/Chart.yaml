apiVersion: v2
name: kernelfeed
description: A live, ranked catalog of GPU-kernel results that checks claims by running them again
type: application
version: 0.2.0
appVersion: 0.2.0
# A CPU worker's sandbox needs user namespaces and `procMount`, which are on by default from here.
kubeVersion: ">=1.33.0-0"
