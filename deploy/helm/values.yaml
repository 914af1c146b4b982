# The image, with its tag. Required.
image: ""
imagePullSecrets: []

# The content of snodo-bot.yml, such as public_url, allow and model.
settings: {}

# The name of a Secret whose keys become variables, such as SNODO_ADMIN_TOKEN and OPENAI_API_KEY.
secret: ""

# More than one needs SNODO_DATABASE_URL and SNODO_SECRET_KEY in that Secret.
replicas: 1

# Each pod's data folder: a block or local volume, not NFS, and larger than SNODO_DISK_GB.
storage:
  size: 50Gi
  className: ""

# Repositories' tests run in the same container.
resources:
  requests: { cpu: "1", memory: 2Gi }

nodeSelector: {}
tolerations: []
