// For each line of input, invokes the handler that many times on an event file,
// and prints the microseconds of CPU used and the items seen.
const handler = require('./handler.cjs');
const payload = require('node:fs').readFileSync(process.argv[2]);

(async () => {
  for await (const invocations of require('node:readline').createInterface({ input: process.stdin })) {
    handler.items = 0;
    const before = process.cpuUsage();
    for (let i = 0; i < Number(invocations); i++) await handler.invoke(payload);
    const used = process.cpuUsage(before);
    console.log(`${used.user + used.system} ${handler.items}`);
  }
})();
