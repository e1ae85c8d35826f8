package ops

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/summary"
)

// readSummaries reads the summaries of all consumers into s.views, once per search. It returns false if they cannot be used, so
// that the archive must be scanned.
func (s *search) readSummaries(ctx context.Context) (usable bool, err error) {
	if s.views == nil && !s.misfiled {
		s.views, err = summary.Store{Archive: s.archive, Table: s.table}.Read(ctx, s.now)
		s.misfiled = errors.Is(err, summary.ErrMisfiled)
	}
	return err == nil && !s.misfiled, summaryError(err)
}

// summaryError explains a failure to read the summaries. It returns nil if a scan can answer instead.
func summaryError(err error) error {
	if failed, ok := errors.AsType[summary.LedgerError](err); ok {
		return unknownStatus(failed)
	} else if err != nil && !errors.Is(err, summary.ErrMisfiled) {
		return fmt.Errorf("read the archive: %w", err)
	}
	return nil
}

// summariesSuffice reports whether the summaries hold all the data that the search needs. If so, it has also read them.
func (s *search) summariesSuffice(ctx context.Context) (bool, error) {
	if s.wholeHeads || s.fullRecords || !s.filter.usesOnly(func(field FilterField) bool { return field.inSummary }) {
		return false, nil
	}
	if usable, err := s.readSummaries(ctx); !usable {
		return false, err
	}
	return s.filter.Cause == "" || s.isCauseID(), nil
}

// isCauseID reports whether the filter's cause is a cause ID that appears in the summaries. Any other text must be searched for
// in the letters' errors, which the summaries do not hold.
func (s *search) isCauseID() bool {
	return slices.ContainsFunc(s.views, func(v summary.View) bool {
		return slices.ContainsFunc(v.Facets, func(f summary.Facet) bool { return f.CauseID == s.filter.Cause })
	})
}

// summarizedPlaces uses the summaries to find the places of the letters that may meet the filter. narrowed is
// false if the summaries do not help, and the caller must list the archive instead.
func (s *search) summarizedPlaces(ctx context.Context) (places []archive.Place, narrowed bool, _ error) {
	f := s.filter
	hasFacet := len(f.Reasons)+len(f.Statuses) > 0
	if !hasFacet && !causeID.MatchString(f.Cause) {
		return nil, false, nil
	}
	if usable, err := s.readSummaries(ctx); !usable {
		return nil, false, err
	}
	if !s.isCauseID() {
		if f.Cause = ""; !hasFacet {
			return nil, false, nil
		}
	}
	selected, err := summarized(s, f, func(c *storedCopy) archive.Place { return c.place })
	for _, place := range selected {
		places = append(places, place)
	}
	slices.SortFunc(places, archive.Place.Compare)
	return places, true, err
}

// summarized is like latest, but reads the summaries. The keep function gets only a letter's consumer, cause,
// reason, status and place. It is called again each time the result is iterated.
func summarized[T any](s *search, f Filter, keep func(*storedCopy) T) (iter.Seq2[time.Time, T], error) {
	views := slices.DeleteFunc(slices.Clone(s.views), func(v summary.View) bool { return f.Consumer != "" && v.Consumer != f.Consumer })
	for _, v := range views {
		s.noteDamage(v.Damage...)
	}
	if f.Unsearched != nil {
		*f.Unsearched = 0
	}
	var err error
	if len(views) == 0 && f.Consumer != "" {
		_, err = s.Consumer(f.Consumer)
	}
	return func(yield func(time.Time, T) bool) {
		var c storedCopy
		for _, v := range views {
			c.head.Consumer = v.Consumer
			for _, l := range v.Letters {
				facet, at := &v.Facets[l.Facet], time.UnixMicro(l.FailedAt).UTC()
				if !anyOf(f.Statuses, l.Status()) || !anyOf(f.Reasons, facet.Reason) || (f.Cause != "" && f.Cause != facet.CauseID) ||
					l.FailedAt < f.Since.UnixMicro() || (!f.Until.IsZero() && l.FailedAt >= f.Until.UnixMicro()) {
					continue
				}
				c.head.CauseID, c.head.Cause, c.head.Reason, c.head.Status = facet.CauseID, facet.Cause, facet.Reason, l.Status()
				c.place = archive.Place{Object: v.Objects[l.Object], Line: int(l.Line)}
				if !yield(at, keep(&c)) {
					return
				}
			}
		}
	}, err
}
