// The benchmarks' handler, on Powertools Batch. Like the runtime, it parses the
// event and encodes the response.
const { BatchProcessor, EventType, processPartialResponse } = require('@aws-lambda-powertools/batch');

const processor = new BatchProcessor(EventType.SQS);
exports.items = 0;

async function handle(record) {
  exports.items += JSON.parse(record.body).items.length;
}

exports.invoke = async (payload) =>
  JSON.stringify(await processPartialResponse(JSON.parse(payload.toString()), handle, processor));
