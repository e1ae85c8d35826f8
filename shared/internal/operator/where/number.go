package where

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser/lexer"
	"github.com/expr-lang/expr/vm/runtime"
)

// maxDigits limits the integers that are parsed exactly, because big.Int takes
// quadratic time to parse.
const maxDigits = 1000

// numberOf parses a number. It returns an int if the number fits, a *big.Int for a larger integer of up to maxDigits,
// and otherwise a float64.
func numberOf(text string) any {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	if len(text) <= maxDigits {
		if n, ok := new(big.Int).SetString(text, 10); ok {
			return n
		}
	}
	f, _ := strconv.ParseFloat(text, 64) // an overflow gives an infinity, which still compares correctly
	return f
}

func withNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		return numberOf(string(v))
	case map[string]any:
		for name, inner := range v {
			v[name] = withNumbers(inner)
		}
	case []any:
		for i, inner := range v {
			v[i] = withNumbers(inner)
		}
	}
	return value
}

// quoteBigIntegers replaces each integer literal that is too big for Expr's parser with a call to bigFunction.
func quoteBigIntegers(source string) string {
	tokens, _ := lexer.Lex(file.NewSource(source)) // the parser reports any error
	text := []rune(source)
	for _, token := range slices.Backward(tokens) {
		if _, isBig := numberOf(token.Value).(*big.Int); isBig && token.Kind == lexer.Number {
			text = slices.Replace(text, token.From, token.To, []rune(fmt.Sprintf("%s(%q)", bigFunction, token.Value))...)
		}
	}
	return string(text)
}

func bigInteger(arguments ...any) (any, error) { return numberOf(fmt.Sprint(arguments...)), nil }

func negate(arguments ...any) (any, error) { return new(big.Int).Neg(arguments[0].(*big.Int)), nil }

// compare takes an operator and two operands, and compares numbers exactly. Expr's own
// comparison would round a large integer to a float.
func compare(arguments ...any) (any, error) {
	operator, a, b := arguments[0], arguments[1], arguments[2]
	if x, y := exact(a), exact(b); x != nil && y != nil {
		a, b = x.Cmp(y), 0
	}
	switch operator {
	case "==":
		return runtime.Equal(a, b), nil
	case "!=":
		return !runtime.Equal(a, b), nil
	case "<":
		return runtime.Less(a, b), nil
	case "<=":
		return runtime.LessOrEqual(a, b), nil
	case ">":
		return runtime.More(a, b), nil
	default:
		return runtime.MoreOrEqual(a, b), nil
	}
}

func exact(value any) *big.Float {
	switch n := value.(type) {
	case int:
		return new(big.Float).SetInt64(int64(n))
	case *big.Int:
		return new(big.Float).SetInt(n)
	case float64:
		return big.NewFloat(n)
	default:
		return nil
	}
}
