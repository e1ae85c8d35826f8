package lambda

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const shopMod = "module shop\ngo 1.26\nrequire lib v0.0.0\nreplace lib => ../lib\n"

// shop is a folder with two modules: shop, which has two programs, and lib, which it replaces.
type shop struct {
	*testing.T
	root    string
	builder *Builder
}

func newShop(t *testing.T) shop {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	s := shop{T: t, root: root}
	s.save("shop/go.mod", shopMod)
	s.save("shop/orders/main.go", "package main\nimport (\"embed\"; _ \"lib\"; _ \"shop/internal/price\")\n//go:embed *.sql mail\nvar files embed.FS\n")
	s.save("shop/orders/find.sql", "")
	s.save("shop/orders/mail/en/sent.txt", "")
	s.save("shop/internal/price/price.go", "package price")
	s.save("shop/audit/main.go", "package main")
	s.save("lib/go.mod", "module lib\ngo 1.26\n")
	s.save("lib/lib.go", "package lib")
	s.builder, err = NewBuilder(s.path("shop"), io.Discard)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.builder.Close()) })
	return s
}

func (s shop) path(name string) string { return filepath.Join(s.root, name) }

func (s shop) save(name, content string) {
	require.NoError(s, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	require.NoError(s, os.WriteFile(s.path(name), []byte(content), 0o600))
}

func TestInputs(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	in, err := s.builder.Inputs(t.Context(), "./orders")
	require.NoError(t, err)
	for _, name := range []string{
		"shop/go.mod", "shop/go.sum", "shop/orders/main.go", "shop/orders/new.go", "shop/orders/new.sql", "shop/orders/mail/en/sent.txt",
		"shop/orders/mail/fr", "shop/internal", "shop/internal/price/price.go", "lib/lib.go", "lib/go.mod",
	} {
		assert.True(t, in.Includes(s.path(name)), name)
	}
	for _, name := range []string{
		"shop/functions.log", "shop/audit/main.go", "shop/orders/main_test.go", "shop/orders/.main.go.swp", "shop/orders/.#main.go",
		"shop/orders/main.go~", "shop/orders/README.md", "shop/internal/other.go",
	} {
		assert.False(t, in.Includes(s.path(name)), name)
	}
}

func TestWatch(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	ctx, stop := context.WithCancel(t.Context())
	rebuilt, resume, ended := make(chan string, 1), make(chan struct{}), make(chan error)
	go func() {
		ended <- s.builder.Watch(ctx, []string{"./orders", "./audit"}, nil, func(pkg string) {
			select {
			case rebuilt <- pkg:
			case <-ctx.Done():
			}
			select {
			case <-resume:
			case <-ctx.Done():
			}
		})
	}()
	defer func() {
		stop()
		assert.NoError(t, <-ended)
	}()
	expect := func(pkg, why string) {
		t.Helper()
		select {
		case got := <-rebuilt:
			require.Equal(t, pkg, got, why)
		case <-time.After(time.Minute):
			require.Fail(t, "nothing was rebuilt", why)
		}
	}
	// Each edit is made while a rebuild is under way, so that it is whole before the watcher sees
	// it. Orders is rebuilt before audit, so a second rebuild of orders would come in audit's place.
	edit := func(why string, change func()) {
		t.Helper()
		change()
		s.save("shop/audit/main.go", "package main")
		resume <- struct{}{}
		expect("./orders", why)
		resume <- struct{}{}
		expect("./audit", why)
	}
	expect("./orders", "the start")
	resume <- struct{}{}
	expect("./audit", "the start")

	edit("a burst", func() {
		for range 20 {
			s.save("shop/internal/price/price.go", "package price")
			s.save("lib/lib.go", "package lib")
		}
	})
	for range 2 {
		edit("a save by rename", func() {
			s.save("lib/lib.go.tmp", "package lib")
			require.NoError(t, os.Rename(s.path("lib/lib.go.tmp"), s.path("lib/lib.go")))
		})
	}
	edit("an embedded file", func() { s.save("shop/orders/mail/en/sent.txt", "Sent") })
	edit("a new file with a new import", func() { s.save("shop/orders/tax.go", "package main\nimport _ \"shop/rules/tax\"") })
	edit("the imported package's creation", func() { s.save("shop/rules/tax/tax.go", "package tax") })
	edit("the imported package", func() { s.save("shop/rules/tax/tax.go", "package tax // changed") })
	edit("a removed folder", func() { require.NoError(t, os.RemoveAll(s.path("shop/internal"))) })
	edit("a restored folder", func() { s.save("shop/internal/price/price.go", "package price") })
	edit("a file in it", func() { s.save("shop/internal/price/price.go", "package price // changed") })
	edit("a broken go.mod", func() { s.save("shop/go.mod", "modul") })
	edit("a mended go.mod", func() { s.save("shop/go.mod", shopMod) })

	s.save("shop/audit/main.go", "package main")
	resume <- struct{}{}
	expect("./audit", "a program's own file rebuilds no other")
}
