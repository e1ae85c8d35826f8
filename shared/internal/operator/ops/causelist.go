package ops

// DistinguishEach is Distinguish for rows that each have a cause.
func DistinguishEach[T any](rows []T, causeOf func(T) string, width int) []string {
	causes := make([]string, len(rows))
	for i, row := range rows {
		causes[i] = causeOf(row)
	}
	return Distinguish(causes, width)
}
