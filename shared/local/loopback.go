package local

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
)

// CheckListen returns an error unless address is a HOST:PORT on loopback.
func CheckListen(address string) error {
	host, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return fmt.Errorf("listen on %q: it must be HOST:PORT, such as 127.0.0.1:4566", address)
	}
	if !isLoopback(host) {
		return fmt.Errorf("listen on %q: the local stack checks no credentials, so it takes only a loopback address, such as 127.0.0.1:4566", address)
	}
	return nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// fromWebPage reports whether a browser sent r, either across sites or through a
// host name that was rebound to loopback.
func fromWebPage(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	return !isLoopback(host) || r.Header["Origin"] != nil || r.Header["Sec-Fetch-Site"] != nil
}
