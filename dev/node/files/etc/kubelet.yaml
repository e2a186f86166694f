apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# The node has no systemd, iptables or DNS, and its disk is memory.
cgroupDriver: cgroupfs
makeIPTablesUtilChains: false
resolvConf: ''
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 1Mi
# Nothing calls the kubelet.
enableServer: false
