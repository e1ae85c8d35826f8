package sns

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOperators(t *testing.T) {
	message := map[string]attribute{
		"kind": {"String", "order.paid"}, "price": {"Number", "1.5e2"}, "ip": {"String", "10.0.0.7"},
		"tags": {"String.Array", `["a", 2, true, {}]`}, "blob": {"Binary", "x"},
	}
	for policy, want := range map[string]bool{
		`{"price":[150]}`:                                     true,
		`{"price":["1.5e2"]}`:                                 false,
		`{"price":[{"numeric":[">",0,"<=",150]}]}`:            true,
		`{"price":[{"numeric":[">",0,"<",150]}]}`:             false,
		`{"kind":[{"numeric":[">=",0]}]}`:                     false,
		`{"kind":[{"exists":true}],"no":[{"exists":false}]}`:  true,
		`{"kind":[{"exists":false}]}`:                         false,
		`{"blob":[{"exists":true}]}`:                          false,
		`{"kind":[{"anything-but":["a","b"]}]}`:               true,
		`{"kind":[{"anything-but":{"prefix":"order."}}]}`:     false,
		`{"no":[{"anything-but":"a"}]}`:                       false,
		`{"tags":[{"anything-but":"a"}]}`:                     true,
		`{"tags":[true]}`:                                     true,
		`{"tags":[null]}`:                                     false,
		`{"kind":[{"equals-ignore-case":"ORDER.Paid"}]}`:      true,
		`{"kind":[{"wildcard":"o*.p*"}]}`:                     true,
		`{"kind":[{"wildcard":"o.*"}]}`:                       false,
		`{"ip":[{"cidr":"10.0.0.0/24"}]}`:                     true,
		`{"ip":[{"cidr":"10.0.1.0/24"}]}`:                     false,
		`{"$or":[{"kind":["a"]},{"price":[150]}]}`:            true,
		`{"$or":[{"kind":["a"]},{"price":[1]}]}`:              false,
		`{"ip":["a"],"$or":[{"kind":["a"]},{"price":[150]}]}`: false,
	} {
		f, err := parseFilter([]byte(policy))
		require.NoError(t, err, policy)
		assert.Equal(t, want, f.matches(message), policy)
	}
	for _, choice := range []string{`{"exists":1}`, `{"numeric":["!",1]}`, `{"numeric":[">"]}`, `{"cidr":"a"}`, `{"prefix":1}`, `{"anything-but":{"a":1}}`, `[]`} {
		_, err := parseFilter([]byte(`{"k":[` + choice + `]}`))
		assert.ErrorContains(t, err, choice)
	}
}
