// Uses a Redis door through ioredis or node-redis, with default settings: clients.js LIBRARY PORT
const assert = require("node:assert/strict");

const [library, port] = process.argv.slice(2);
const keys = Array.from({ length: 100 }, (_, i) => `${library}:${i}`).sort();

async function connect() {
  if (library === "ioredis") {
    const client = new (require("ioredis"))(Number(port));
    return { client, pages: () => client.scanStream({ match: `${library}:*` }) };
  }
  const client = await require("redis").createClient({ url: `redis://127.0.0.1:${port}` }).connect();
  return { client, pages: () => client.scanIterator({ MATCH: `${library}:*` }) };
}

async function main() {
  const { client, pages } = await connect();
  await Promise.all(keys.map((key) => client.set(key, "41")));
  assert.equal(await client.incr(keys[0]), 42);
  assert.equal(await client.expire(keys[0], 1000), 1);
  assert.ok((await client.ttl(keys[0])) > 0);
  assert.equal(await client.get("none"), null);

  const found = new Set();
  for await (const page of pages()) page.forEach((key) => found.add(key));
  assert.deepEqual([...found].sort(), keys);

  await assert.rejects(client.multi().set(keys[0], "inside").exec(), /MULTI is not supported/);
  assert.equal(await client.get(keys[0]), "42");
  assert.equal(await client.del(keys), keys.length);
  await client.quit();
  console.log("all as expected");
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
