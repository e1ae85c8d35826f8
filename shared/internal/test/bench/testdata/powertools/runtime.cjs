// The least that serves Lambda's Runtime API. AWS's own Node runtime does more.
const http = require('node:http');
const handler = require('./handler.cjs');
const base = `http://${process.env.AWS_LAMBDA_RUNTIME_API}/2018-06-01/runtime/invocation/`;

const call = (method, path, body) =>
  new Promise((resolve, reject) => {
    http.request(base + path, { method }, (response) => {
      const chunks = [];
      response.on('data', (chunk) => chunks.push(chunk));
      response.on('end', () => resolve([response.headers, Buffer.concat(chunks)]));
    }).on('error', reject).end(body);
  });

(async () => {
  for (;;) {
    const [headers, payload] = await call('GET', 'next');
    await call('POST', `${headers['lambda-runtime-aws-request-id']}/response`, await handler.invoke(payload));
  }
})();
