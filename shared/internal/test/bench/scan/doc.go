// Package scan measures `siding scan` on the local stack.
package scan
