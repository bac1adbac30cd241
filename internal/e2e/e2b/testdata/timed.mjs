import { createInterface } from 'node:readline'
import { Sandbox } from 'e2b'

const box = await Sandbox.create({ timeoutMs: 3_000_000 })
console.log(box.sandboxId)
for await (const _ of createInterface({ input: process.stdin })) {
  const started = performance.now()
  await box.commands.run('true')
  console.log(String((performance.now() - started) / 1000))
}
await box.kill()
