module github.com/qwetty-go/qwetty/faulttest

go 1.25

require (
	github.com/qwetty-go/qwetty v0.0.0-00010101000000-000000000000
	golang.org/x/net v0.43.0
)

require (
	github.com/go-resty/resty/v2 v2.17.2 // indirect
	github.com/google/go-cmp v0.7.0 // indirect
	github.com/tidwall/gjson v1.21.0 // indirect
	github.com/tidwall/match v1.1.1 // indirect
	github.com/tidwall/pretty v1.3.0 // indirect
	golang.org/x/text v0.28.0 // indirect
)

replace github.com/qwetty-go/qwetty => ../
