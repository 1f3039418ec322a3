# The chart's values on the embedded cluster; `deploy` adds the images and the public URL.
ingress:
  enabled: true
  className: traefik
gateway:
  defaultNamespace: demo
workspaces:
  allowedImages: [localhost/*]
