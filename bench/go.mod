module github.com/qwetty-go/qwetty/bench

go 1.25

require (
	github.com/go-resty/resty/v2 v2.17.2
	github.com/hashicorp/go-retryablehttp v0.7.8
	github.com/qwetty-go/qwetty v0.0.0-00010101000000-000000000000
	golang.org/x/time v0.14.0
)

require (
	github.com/google/go-cmp v0.7.0 // indirect
	github.com/hashicorp/go-cleanhttp v0.5.2 // indirect
	github.com/tidwall/gjson v1.21.0 // indirect
	github.com/tidwall/match v1.1.1 // indirect
	github.com/tidwall/pretty v1.3.0 // indirect
	golang.org/x/net v0.43.0 // indirect
)

replace github.com/qwetty-go/qwetty => ../
