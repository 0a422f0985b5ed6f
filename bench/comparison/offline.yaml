# A small model makes up addresses, so its sandbox reaches no host.
type: environment
name: offline
config:
  type: cloud
  networking: { type: limited }
