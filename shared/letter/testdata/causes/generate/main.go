// Command generate prints the model-labelled errors by which causes are measured, one JSON
// line each. It is a module of its own, so that Siding does not depend on these libraries.
//
//	go run . > ../errors.jsonl
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
)

// link is what one error of a chain shows to a program that does not import its package.
type link struct {
	Type        string `json:"type"`
	ErrorCode   string `json:"error_code,omitempty"`
	SQLState    string `json:"sql_state,omitempty"`
	HTTPStatus  int    `json:"http_status,omitempty"`
	StatusField int    `json:"status_field,omitempty"`
	Errno       int    `json:"errno,omitempty"`
}

var (
	random       = rand.New(rand.NewPCG(1, 2))
	part, family string
	labels       int
)

func main() {
	part = "tuning"
	tuning()
	part = "held-out"
	heldOut()
	part = "held-out-2"
	secondHeldOut()
	part = "held-out-3"
	thirdHeldOut()
	fromFiles()
}

// fromFiles prints a part for each file of templates. A line that starts with # names a family.
func fromFiles() {
	paths, err := filepath.Glob("held-out-*.txt")
	must(err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(err)
		part, labels, random = strings.TrimSuffix(path, ".txt"), 0, rand.New(rand.NewPCG(1, 2))
		for _, section := range strings.Split(string(data), "# ")[1:] {
			var templates string
			family, templates, _ = strings.Cut(section, "\n")
			texts(templates)
		}
	}
}

// cause prints five errors that a person would give one cause, and no other error that cause.
func cause(fail func() error) {
	labels++
	for range 5 {
		err := fail()
		var chain []link
		for e := err; e != nil; e = errors.Unwrap(e) {
			chain = append(chain, linkOf(e))
		}
		must(json.NewEncoder(os.Stdout).Encode(map[string]any{"part": part, "label": fmt.Sprint(family, "/", labels), "text": err.Error(), "chain": chain}))
	}
}

func linkOf(err error) link {
	l := link{Type: fmt.Sprintf("%T", err)}
	if e, ok := err.(interface{ ErrorCode() string }); ok {
		l.ErrorCode = e.ErrorCode()
	}
	if e, ok := err.(interface{ SQLState() string }); ok {
		l.SQLState = e.SQLState()
	}
	if e, ok := err.(interface{ HTTPStatusCode() int }); ok {
		l.HTTPStatus = e.HTTPStatusCode()
	}
	if e, ok := err.(syscall.Errno); ok {
		l.Errno = int(e)
	}
	if v := reflect.Indirect(reflect.ValueOf(err)); v.Kind() == reflect.Struct && v.FieldByName("StatusCode").CanInt() {
		l.StatusField = int(v.FieldByName("StatusCode").Int())
	}
	return l
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func second[T any](_ T, err error) error { return err }
