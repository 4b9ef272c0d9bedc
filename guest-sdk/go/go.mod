module kube-rewire/sdk

go 1.26.0
