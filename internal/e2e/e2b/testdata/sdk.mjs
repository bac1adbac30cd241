import assert from 'node:assert/strict'
import { FileNotFoundError, Sandbox } from 'e2b'

const patient = { timeoutMs: 3_000_000, requestTimeoutMs: 600_000 }
const box = await Sandbox.create({ ...patient, envs: { GREETING: 'héllo' }, lifecycle: { onTimeout: 'pause' } })

assert.equal((await box.commands.run('echo $GREETING')).stdout, 'héllo\n')
await assert.rejects(box.commands.run('exit 7'), { exitCode: 7 })

await box.files.write([{ path: '/work/a', data: 'one' }, { path: '/work/deep/b', data: 'two' }])
await box.files.rename('/work/a', '/work/c')
assert.deepEqual((await box.files.list('/work', { depth: 2 })).map((e) => e.path), ['/work/c', '/work/deep', '/work/deep/b'])
await assert.rejects(box.files.getInfo('/work/a'), FileNotFoundError)

const form = new FormData()
form.append('file', 'sent')
assert.equal((await fetch(await box.uploadUrl('/work/signed'), { method: 'POST', body: form })).status, 200)
assert.equal(await box.files.read('/work/signed'), 'sent')

const sleeper = await box.commands.run('sleep 3000', { background: true, timeoutMs: 0 })
await sleeper.disconnect()
assert.equal(await box.pause(), true)
assert.equal(await box.pause(), false)
assert.equal(await box.isRunning(), false)
await box.connect(patient)

await box.setTimeout(0)
while (await box.isRunning()) await new Promise((resolve) => setTimeout(resolve, 100))
assert.equal((await box.getInfo()).state, 'paused')
await box.connect(patient)
assert.equal(await box.commands.kill(sleeper.pid), true)

const earlier = await box.createSnapshot({ name: 'saved' })
const later = await box.createSnapshot({ name: 'saved' })
assert.deepEqual((await Sandbox.listSnapshots({ name: 'saved' }).nextItems()).map((s) => s.snapshotId), [later.snapshotId])
for (const { snapshotId } of [earlier, later]) assert.equal(await Sandbox.deleteSnapshot(snapshotId), true)
await assert.rejects(Sandbox.deleteSnapshot('base'), /is a template/)
await box.kill()
