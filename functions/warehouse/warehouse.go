package main

import (
	"context"
	"errors"
	"unicode/utf8"
)

const maxPageLength = 200

// warehouse stands in for a database that is quick only with many rows at a time. It keeps them in memory.
type warehouse struct {
	rows    map[string]View
	inserts int
}

// insert writes the rows in one transaction. As in many databases, one bad row fails it, and the error does not say which row.
func (w *warehouse) insert(ctx context.Context, views []View) error {
	w.inserts++
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, v := range views {
		if v.ID == "" {
			return errors.New(`null value in column "view_id"`)
		}
		if utf8.RuneCountInString(v.Page) > maxPageLength {
			return errors.New(`value too long for column "page"`)
		}
	}
	if w.rows == nil {
		w.rows = map[string]View{}
	}
	for _, v := range views {
		w.rows[v.ID] = v
	}
	return nil
}
