package sim

import (
	"slices"
	"testing"
)

// pair is two traits in the table's order, or a source's name and a trait.
type pair [2]Trait

// withNeeds returns a row and those that it needs.
func (r row) withNeeds() []row {
	if i := slices.IndexFunc(traits, func(needed row) bool { return needed.Trait == r.needs }); i >= 0 {
		return append(traits[i].withNeeds(), r)
	}
	return []row{r}
}

// possiblePairs returns the pairs that the table allows.
func possiblePairs() (pairs []pair) {
	fit := func(source Source, rows []row) bool {
		return !slices.ContainsFunc(rows, func(r row) bool {
			excluded := func(other row) bool { return slices.Contains(r.excludes, other.Trait) }
			return (r.on != nil && !r.on(source)) || slices.ContainsFunc(rows, excluded)
		})
	}
	for i, b := range traits {
		for _, source := range Sources {
			if fit(source, b.withNeeds()) {
				pairs = append(pairs, pair{Trait(source.Name), b.Trait})
			}
		}
		for _, a := range traits[:i] {
			if slices.ContainsFunc(Sources, func(s Source) bool { return fit(s, slices.Concat(a.withNeeds(), b.withNeeds())) }) {
				pairs = append(pairs, pair{a.Trait, b.Trait})
			}
		}
	}
	return pairs
}

// played returns the source and the traits that played a part in the run.
func (h *History) played() []Trait {
	all := []Trait{Trait(h.Source.Name)}
	for _, r := range traits {
		if h.has(r.Trait) && (h.seen[r.Trait] || (r.seen != nil && r.seen(h))) {
			all = append(all, r.Trait)
		}
	}
	return all
}

// seedsWith yields the first n seeds that draw all the traits.
func seedsWith(n int, wanted ...Trait) func(yield func(uint64) bool) {
	return func(yield func(uint64) bool) {
		for seed, left := uint64(0), n; left > 0 && seed < 1_000_000; seed++ {
			s := draw(seed)
			if slices.ContainsFunc(wanted, func(t Trait) bool { return !s.has(t) }) {
				continue
			}
			if left--; !yield(seed) {
				return
			}
		}
	}
}

// For each pair that no run has shown yet, this runs seeds that draw both until both play a part.
func TestEveryPairOfTraits(t *testing.T) {
	pairs, covered, ran := possiblePairs(), map[pair]bool{}, map[uint64]bool{}
	for _, p := range pairs {
		for seed := range seedsWith(200, p[:]...) {
			if covered[p] {
				break
			}
			if ran[seed] {
				continue
			}
			ran[seed] = true
			h := simulate(t, seed, Breakage{})
			judge(t, h, true)
			played := h.played()
			for i, b := range played {
				for _, a := range played[:i] {
					covered[pair{a, b}] = true
				}
			}
		}
		if !covered[p] {
			t.Errorf("in no seed did both %q and %q play a part", p[0], p[1])
		}
	}
	t.Logf("%d seeds cover %d pairs", len(ran), len(pairs))
}
