package sidingcdk

// dynamoDBSource is the stream of a table.
type dynamoDBSource struct{ streamSource }

func (d dynamoDBSource) connect(c *Consumer) {
	arn := d.stage.streamARN(d.StreamSource)
	d.addMapping(c, arn,
		allow([]string{"dynamodb:DescribeStream", "dynamodb:GetShardIterator", "dynamodb:GetRecords"}, arn),
		allow([]string{"dynamodb:ListStreams"}, "*"),
		d.stage.onKey(d.KMSKeyARN, []string{kmsDecrypt}, "dynamodb"),
	)
	exemptWildcards(c.Function.Role(), anyResource("ListStreams takes no resource."))
}
