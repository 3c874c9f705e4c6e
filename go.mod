module github.com/qwetty-go/qwetty

go 1.25.0

require (
	github.com/go-resty/resty/v2 v2.17.2
	github.com/gofrs/flock v0.12.1
	github.com/google/go-cmp v0.7.0
	github.com/tidwall/gjson v1.21.0
	golang.org/x/text v0.41.0
)

require (
	github.com/tidwall/match v1.1.1 // indirect
	github.com/tidwall/pretty v1.3.0 // indirect
	golang.org/x/net v0.58.0 // indirect
	golang.org/x/sys v0.47.0 // indirect
)
