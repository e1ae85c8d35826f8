package settings

const (
	// SummariesPrefix is the folder of the stage's bucket that holds the counts of its letters.
	SummariesPrefix = "summaries/"
	// SummarizeField is true in the scheduled event that has the archiver update the summaries.
	SummarizeField = "summarize"
)
