package sidingcdk_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// series has a value for each minute, or NaN where nothing was reported.
type series []float64

const minutes = 120

func each(value func(minute int) float64) series {
	s := make(series, minutes)
	for minute := range s {
		s[minute] = value(minute)
	}
	return s
}

func silence() series { return steady(math.NaN()) }

func steady(value float64) series { return each(func(int) float64 { return value }) }

// from sets each minute from the given one on.
func (s series) from(start int, value float64) series { return s.every(1, start, value) }

func (s series) every(step, start int, value float64) series {
	for minute := start; minute < minutes; minute += step {
		s[minute] = value
	}
	return s
}

func (s series) at(minute int, value float64) series { return s.every(minutes, minute, value) }

// world holds made-up metrics, keyed as "Namespace Name Statistic Dimension=Value...".
// An alarm that gets any part of that wrong sees silence, as it would in CloudWatch.
type world map[string]series

type metricRef struct {
	Namespace, MetricName string
	Dimensions            []struct{ Name, Value string }
}

type alarmSpec struct {
	metricRef
	Statistic string
	Period    int
	Metrics   []struct {
		ID, Expression string
		MetricStat     struct {
			Metric metricRef
			Stat   string
			Period int
		}
	}
	Threshold                            float64
	ComparisonOperator, TreatMissingData string
	DatapointsToAlarm, EvaluationPeriods int
}

// lag is how many of the newest minutes have not reached CloudWatch yet.
const lag = 2

// firing reports whether the alarm is on at a minute, as CloudWatch would judge it.
func (a alarmSpec) firing(t *testing.T, w world, now int) bool {
	t.Helper()
	require.Equal(t, "GreaterThanOrEqualToThreshold", a.ComparisonOperator)
	require.Equal(t, "notBreaching", a.TreatMissingData)
	read := func(m metricRef, statistic string, period int) series {
		require.Equal(t, 60, period)
		key := []string{m.Namespace, m.MetricName, statistic}
		for _, d := range m.Dimensions {
			key = append(key, d.Name+"="+d.Value)
		}
		s := silence()
		copy(s[:max(now+1-lag, 0)], w[strings.Join(key, " ")])
		return s
	}

	var values series
	if len(a.Metrics) == 0 {
		values = read(a.metricRef, a.Statistic, a.Period)
	} else {
		operands := map[string]series{}
		for _, m := range a.Metrics[1:] {
			operands[m.ID] = read(m.MetricStat.Metric, m.MetricStat.Stat, m.MetricStat.Period)
		}
		// Metric math is close enough to Go for its parser.
		expression, err := parser.ParseExpr(a.Metrics[0].Expression)
		require.NoError(t, err)
		values = evaluate(t, expression, operands)
	}

	// CloudWatch reaches a little further back in place of missing points.
	seen, breaching := 0, 0
	for minute := now; minute > max(now-a.EvaluationPeriods-lag, -1) && seen < a.EvaluationPeriods; minute-- {
		if !math.IsNaN(values[minute]) {
			seen++
		}
		if values[minute] >= a.Threshold {
			breaching++
		}
	}
	return breaching >= a.DatapointsToAlarm
}

func evaluate(t *testing.T, e ast.Expr, operands map[string]series) series {
	t.Helper()
	switch e := e.(type) {
	case *ast.ParenExpr:
		return evaluate(t, e.X, operands)
	case *ast.Ident:
		require.Contains(t, operands, e.Name)
		return operands[e.Name]
	case *ast.BasicLit:
		number, err := strconv.ParseFloat(e.Value, 64)
		require.NoError(t, err)
		return steady(number)
	case *ast.BinaryExpr:
		return combine(t, e, evaluate(t, e.X, operands), evaluate(t, e.Y, operands))
	case *ast.CallExpr:
		if last, ok := e.Args[len(e.Args)-1].(*ast.Ident); ok && last.Name == "REPEAT" {
			return repeated(evaluate(t, e.Args[0], operands))
		}
		var args []series
		for _, arg := range e.Args {
			args = append(args, evaluate(t, arg, operands))
		}
		return call(t, e.Fun.(*ast.Ident).Name, args)
	}
	require.Failf(t, "unknown metric math", "%T", e)
	return nil
}

// combine has a point wherever either series has one, and reads the other's gap as zero.
func combine(t *testing.T, e *ast.BinaryExpr, left, right series) series {
	t.Helper()
	truth := map[bool]float64{true: 1}
	operate, known := map[token.Token]func(x, y float64) float64{
		token.ADD: func(x, y float64) float64 { return x + y },
		token.GTR: func(x, y float64) float64 { return truth[x > y] },
		token.GEQ: func(x, y float64) float64 { return truth[x >= y] },
		token.MUL: func(x, y float64) float64 { return x * y },
		token.SUB: func(x, y float64) float64 { return x - y },
	}[e.Op]
	require.True(t, known, "unknown operator %s", e.Op)
	_, scalar := e.Y.(*ast.BasicLit)
	return each(func(i int) float64 {
		if math.IsNaN(left[i]) && (scalar || math.IsNaN(right[i])) {
			return math.NaN()
		}
		return operate(filled(left[i], 0), filled(right[i], 0))
	})
}

func call(t *testing.T, name string, args []series) series {
	t.Helper()
	require.Contains(t, []string{"FILL", "DIFF", "IF"}, name)
	return each(func(i int) float64 {
		switch first := args[0][i]; {
		case name == "FILL":
			return filled(first, args[1][i])
		case math.IsNaN(first), name == "DIFF" && i == 0:
			return math.NaN()
		case name == "DIFF":
			return first - args[0][i-1]
		case first != 0:
			return args[1][i]
		default:
			return args[2][i]
		}
	})
}

// repeated fills each gap with the point before it, if there is one.
func repeated(s series) series {
	last := math.NaN()
	return each(func(i int) float64 {
		last = filled(s[i], last)
		return last
	})
}

func filled(value, filler float64) float64 {
	if math.IsNaN(value) {
		return filler
	}
	return value
}
