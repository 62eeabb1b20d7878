apiVersion: v2
name: phenostream
description: Microscope images in, phenotypes out. Research software, not a certified diagnostic device.
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.27.0-0"
