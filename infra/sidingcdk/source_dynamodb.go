package sidingcdk

// dynamoDBSource is the stream of a table.
type dynamoDBSource struct{ streamSource }

func (d dynamoDBSource) connect(c *Consumer) {
	d.addMapping(c,
		allow([]string{"dynamodb:DescribeStream", "dynamodb:GetShardIterator", "dynamodb:GetRecords"}, d.stage.streamARN(d.StreamSource)),
		allow([]string{"dynamodb:ListStreams"}, "*"),
		d.stage.onKey(d.KMSKeyARN, []string{kmsDecrypt}, "dynamodb"),
	)
	exemptWildcards(c.Function.Role(), anyResource("ListStreams takes no resource."))
}
