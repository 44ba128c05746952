import { copyFileSync, existsSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findSession } from "../../cli/find-session";
import { formatStatusLines } from "../../cli/status-lines";
import { pruneRecords } from "../../extension/prune-records";
import { controlSession } from "../../registry/control";
import { SessionList, toPublicJson } from "../../registry/list";
import { readProcessTable, readTableFromPs } from "../../registry/process-table";
import { hasUnseenOutcome } from "../../registry/status";
import { addDismissal } from "../../store/dismissals";
import { getRecordPath, getSocketPath, readRecord } from "../../store/record";
import { recordSuccessfulRequest } from "../../store/successful-requests";
import { serializeAccount, writeProviderUsage } from "../../store/usage-file";
import { DAY, HOUR, MINUTE } from "../../time";
import { createActivity, STOP, writeRecord } from "../support/fixtures";
import { waitUntil } from "../support/wait";
import { createTempDirectory } from "./helpers";

const FINISHED = { code: "finished", text: "All 41 links work." };
const ASKING = { code: "asking", what: "approval", text: "bash: npm run migrate" };
const CREDENTIAL_FAILURE = { code: "failed", error: { kind: "login", provider: "anthropic" } };

function createSessionList() {
	const list = new SessionList(createTempDirectory());
	onTestFinished(() => list.close());
	return list;
}

function writeLiveRecord(dir, change) {
	const { record, server } = writeRecord(dir, change, true);
	onTestFinished(() => void server.close());
	return record;
}

function spawnIdleProcess() {
	const child = Bun.spawn(["sleep", "600"]);
	onTestFinished(() => child.kill("SIGKILL"));
	return child;
}

const readFirstSession = async list => (await list.read()).all[0];
const formatStatus = async list => formatStatusLines(await list.read(), Date.now()).join("\n");

test("a version 1 record is listed, and its wait can be cancelled", async () => {
	const list = createSessionList();
	const record = await Bun.file(join(import.meta.dirname, "../formats/entry-v1.json")).json();
	await Bun.write(getRecordPath(list.dir, record), JSON.stringify(record));
	copyFileSync(join(import.meta.dirname, "../formats/usage-v1.json"), join(list.dir, "usage.json"));
	const { sessions, accounts, problems } = await list.read();
	expect(toPublicJson(sessions).sessions).toMatchObject([
		{ name: "project", state: "stopped", limit: "Claude 5 Hour limit", outcome: { kind: "cut-off" } },
	]);
	expect([accounts, problems]).toMatchObject([[{ name: "a@example.test" }], []]);
	expect((await controlSession(sessions[0], { type: "cancel" }, list.dir)).ok).toBe(true);
	expect(await readFirstSession(list)).toMatchObject({ state: "ended", wait: null, result: { kind: "cancelled" } });
	expect((await readFirstSession(list)).log).toHaveLength(record.log.length + 2);
});

test("unreadable files are skipped, and those of a later release are reported as such", async () => {
	const list = createSessionList();
	writeRecord(list.dir);
	writeRecord(list.dir, { cwd: 7 });
	writeRecord(list.dir, { version: 99 });
	writeFileSync(join(list.dir, "sessions/cut.short.json"), '{"version":1,"id');
	writeFileSync(join(list.dir, "usage.json"), '{"version":99}');
	const { sessions, problems } = await list.read();
	expect([sessions.length, problems.length]).toEqual([1, 4]);
	for (const cause of [/cwd is not valid/, /sessions.*later release/, /usage.json.*later release/, /cut.short.json/]) {
		expect(problems).toContainEqual(expect.stringMatching(cause));
	}
});

test.each([
	["killed at work", createActivity("working"), "stopped", "cut-off"],
	["killed while it asked", createActivity("asking", ASKING), "stopped", "cut-off"],
	["ended by a signal at work", { ...createActivity("working"), endedBy: "exit" }, "stopped", "cut-off"],
	["ended by down at work", { ...createActivity("working"), endedBy: "down" }, "stopped", "cut-off"],
	["exited by the user during a wait", { endedBy: "user" }, "stopped", "cut-off"],
	["exited by the user at work", { ...createActivity("working"), endedBy: "user" }, "ended", undefined],
	["exited by the user while it asked", { ...createActivity("asking", ASKING), endedBy: "user" }, "ended", undefined],
	["left for another session", { ...createActivity("working"), endedBy: "switch" }, "ended", undefined],
	["killed after it finished", createActivity("idle", FINISHED), "ended", "finished"],
])("a session that was %s", async (_, change, state, kind) => {
	const list = createSessionList();
	writeRecord(list.dir, change);
	const session = await readFirstSession(list);
	expect([session.state, session.result?.kind]).toEqual([state, kind]);
});

test("a session that was cut off names a command that can reopen it, with no more permissions", async () => {
	const list = createSessionList();
	const file = join(list.dir, "conversation.jsonl");
	writeFileSync(file, "");
	const commandLine = { args: [], secrets: [], approvalMode: null };
	writeRecord(list.dir, { name: "a", file, launch: { name: "Sam's api", args: [], extra: [] } });
	writeRecord(list.dir, { name: "b", file, commandLine });
	writeRecord(list.dir, { name: "c", file, commandLine, mode: "print", id: "01ab", cwd: "/srv/$(my) api" });
	writeRecord(list.dir, { name: "d", commandLine });
	const args = ["--mode", "rpc", "--tools", "read,grep", "--untrusted-project"];
	const restrictedCommandLine = { ...commandLine, args, approvalMode: "write" };
	writeRecord(list.dir, { name: "e", file, commandLine: restrictedCommandLine, mode: "rpc", id: "01cd" });
	expect((await list.read()).sessions.map(({ result }) => result.text)).toEqual([
		"omp-auto-resume up 'Sam'\\''s api'",
		"omp-auto-resume up b",
		"cd '/srv/$(my) api' && omp --resume 01ab",
		"cd /project && omp",
		"cd /project && omp --tools read,grep --untrusted-project --approval-mode write --resume 01cd",
	]);
});

test("a run that ended by itself is shown for a day, unless the user closed it", async () => {
	const list = createSessionList();
	writeRecord(list.dir, {
		name: "nightly",
		...createActivity("idle", CREDENTIAL_FAILURE),
		mode: "print",
		endedBy: "exit",
	});
	writeRecord(list.dir, {
		name: "old",
		...createActivity("idle", CREDENTIAL_FAILURE, Date.now() - DAY - HOUR),
		endedBy: "exit",
	});
	writeRecord(list.dir, { name: "seen", ...createActivity("idle", FINISHED), endedBy: "user" });
	const { all } = await list.read();
	expect(all.filter(session => hasUnseenOutcome(session, Date.now()))).toMatchObject([{ name: "nightly" }]);
	expect(await formatStatus(list)).toMatch(/^1 needs you\n\n +nightly +failed +at .*\n.*Log in again[^\n]*$/);
});

test("sessions that need the user come first, each with its reason", async () => {
	const list = createSessionList();
	const dueAt = Date.now() - 40 * MINUTE;
	const typing = { stop: STOP, stage: "typing", dueAt, subagents: 0 };
	const createHeldUpLog = at => [{ at, decision: { code: "heldUp", stop: STOP, by: "typing" } }];
	writeLiveRecord(list.dir, { name: "a", ...createActivity("idle", FINISHED) });
	writeLiveRecord(list.dir, { name: "b", ...createActivity("working"), queued: ["Then the changelog"] });
	writeLiveRecord(list.dir, { name: "c", wait: typing, log: createHeldUpLog(dueAt - DAY) });
	writeLiveRecord(list.dir, { name: "d", wait: typing, log: createHeldUpLog(dueAt + 30 * MINUTE) });
	writeRecord(list.dir, { name: "e" });
	writeLiveRecord(list.dir, { name: "f", ...createActivity("idle", CREDENTIAL_FAILURE) });
	writeLiveRecord(list.dir, { name: "g", ...createActivity("asking", ASKING) });
	const { sessions } = await list.read();
	expect(sessions.map(session => `${session.name} ${session.status.group} ${session.state}`)).toEqual([
		"g needsYou idle",
		"f needsYou idle",
		"e needsYou stopped",
		"d needsYou waiting",
		"c waiting waiting",
		"b working working",
		"a done idle",
	]);
	const text = await formatStatus(list);
	expect(text).toMatch(/^4 need you, 1 waiting, 1 working, 1 finished\n/);
	expect(text).toMatch(/migrate.*Log in again.*To start again.*half an hour.*Queued: Then the changelog.*41 links/s);
	expect(text).not.toMatch(/ in \d+[hm]/);
});

test("of several records for one session, that of the live process is listed", async () => {
	const list = createSessionList();
	const { id } = writeLiveRecord(list.dir, { name: "live", updatedAt: 1 });
	writeRecord(list.dir, { id, name: "dead" });
	expect((await list.read()).all).toMatchObject([{ name: "live", state: "waiting" }]);
});

test("duplicate names get an id suffix, except for the only session that has not ended", async () => {
	const list = createSessionList();
	writeRecord(list.dir, { id: "01-aaaa", name: "api" });
	writeRecord(list.dir, { id: "01-bbbb", name: "api", ...createActivity("idle", FINISHED) });
	expect((await list.read()).all.map(({ name }) => name)).toEqual(["api", "api-bbbb"]);
	const { all } = await list.read();
	expect([findSession(all, "api").id, findSession(all, "api-bbbb").id]).toEqual(["01-aaaa", "01-bbbb"]);
	writeRecord(list.dir, { id: "01-cccc", name: "api" });
	const { sessions } = await list.read();
	expect(sessions.map(({ name }) => name)).toEqual(["api-aaaa", "api-cccc"]);
	expect(findSession(sessions, "api-cccc").id).toBe("01-cccc");
	expect(() => findSession(sessions, "api")).toThrow(/matches 2 sessions.*api-aaaa.*api-cccc/);
});

test("a dismissal covers one outcome, and a Stop covers only an exit by the user", async () => {
	const list = createSessionList();
	const readLabels = async () => (await list.read()).all.map(({ name, status }) => `${name} ${status.label}`);
	const { record } = writeRecord(list.dir, { name: "a", ...createActivity("idle", CREDENTIAL_FAILURE) });
	addDismissal(list.dir, { id: record.id, key: record.key, outcomeAt: record.outcome.at });
	for (const [name, endedBy] of Object.entries({ stopped: "user", killed: null })) {
		const { id, key } = writeRecord(list.dir, { name, endedBy }).record;
		addDismissal(list.dir, { id, key, outcomeAt: null });
	}
	expect(await readLabels()).toEqual(["killed cut-off", "stopped stopped", "a dismissed"]);
	writeRecord(list.dir, { ...record, ...createActivity("idle", CREDENTIAL_FAILURE, record.outcome.at + 1) });
	expect(await readLabels()).toContain("a failed");
});

test("a kill during a dialog has no stated time, and a cancel logs the end of a wait only if there was one", async () => {
	const list = createSessionList();
	writeRecord(list.dir, createActivity("asking", ASKING));
	expect(await formatStatus(list)).toMatch(/cut off +after /);
	await controlSession(await readFirstSession(list), { type: "cancel" }, list.dir);
	const { log } = await readFirstSession(list);
	expect(log.map(({ decision }) => decision)).toEqual([
		ASKING,
		{ code: "cutOff", isTimeUnknown: true },
		{ code: "leftStopped" },
	]);
});

test("a process that has reused the pid does not keep a session alive", async () => {
	const list = createSessionList();
	writeRecord(list.dir, { pid: spawnIdleProcess().pid, updatedAt: Date.now() - MINUTE });
	expect(await readFirstSession(list)).toMatchObject({ process: "gone", state: "stopped" });
});

test("a cancel fails if an omp with no socket does not acknowledge it", async () => {
	const list = createSessionList();
	const { record } = writeRecord(list.dir, { pid: spawnIdleProcess().pid });
	const session = await readFirstSession(list);
	expect(session).toMatchObject({ process: "unreachable", state: "waiting", result: null });
	expect(await controlSession(session, { type: "cancel" }, list.dir)).toEqual({
		ok: false,
		text: expect.stringContaining("Could not cancel"),
	});
	expect(readRecord(getRecordPath(list.dir, record)).value.cancelled).toBe(true);
}, 30_000);

test("a socket that refused a connection while its omp started is probed again", async () => {
	const list = createSessionList();
	const { record } = writeRecord(list.dir, { pid: spawnIdleProcess().pid, updatedAt: Date.now() });
	const path = getSocketPath(list.dir, record.key);
	writeFileSync(path, "");
	expect((await readFirstSession(list)).process).toBe("gone");
	rmSync(path);
	const server = createServer(socket => socket.write("ready\n")).listen(path);
	onTestFinished(() => void server.close());
	expect((await readFirstSession(list)).process).toBe("running");
});

test("a session is suspended until its socket sends the handshake", async () => {
	const list = createSessionList();
	const { record } = writeRecord(list.dir);
	const accepted = [];
	const server = createServer(socket => accepted.push(socket)).listen(getSocketPath(list.dir, record.key));
	onTestFinished(() => void server.close());
	const session = await readFirstSession(list);
	expect([session.process, session.status.group]).toEqual(["suspended", "needsYou"]);
	expect(await formatStatus(list)).not.toContain("resuming");
	accepted[0].write("ready\n");
	await waitUntil(async () => (await readFirstSession(list)).process === "running");
	expect((await readFirstSession(list)).stamp).not.toBe(session.stamp);
}, 30_000);

test.for([
	["this system's table", readProcessTable],
	["ps", readTableFromPs],
])("%s reports a suspended process and its start time", async ([name, table], { skip }) => {
	skip(name === "ps" && !Bun.which("ps"));
	const before = Date.now();
	const child = spawnIdleProcess();
	const { isSuspended, startedAt } = table()(child.pid);
	expect(isSuspended).toBe(false);
	expect(startedAt).toBeGreaterThan(before - 2000);
	expect(startedAt).toBeLessThan(Date.now() + 2000);
	child.kill("SIGSTOP");
	await waitUntil(() => table()(child.pid).isSuspended);
	child.kill("SIGKILL");
	await waitUntil(() => table()(child.pid) === undefined);
});

test("a meter reads 100% only while it is spent", async () => {
	const list = createSessionList();
	const fetchedAt = Date.now() - HOUR;
	const createWindow = (label, percent, scope) => ({ id: label, label, percent, exhausted: percent >= 100, scope });
	const windows = [
		createWindow("5h", 100, { shared: true }),
		createWindow("7d", 99.6, {}),
		createWindow("Opus", 100, { tier: "opus" }),
	];
	const createAccount = credentialId => ({
		provider: "anthropic",
		id: `${credentialId}`,
		name: `${credentialId}`,
		credentialId,
	});
	const accounts = [1, 2].map(credentialId => ({ ...createAccount(credentialId), fetchedAt, windows }));
	writeProviderUsage(list.dir, "anthropic", { accounts, nextReadAt: 0, forcedAt: 0 });
	const request = { provider: "anthropic", model: "claude-sonnet-4-5", windowIds: ["5h", "7d"] };
	recordSuccessfulRequest(list.dir, { ...request, credentialId: 1, requestedAt: fetchedAt + 1 });
	recordSuccessfulRequest(list.dir, { ...request, credentialId: 2, requestedAt: fetchedAt - 1 });
	writeRecord(list.dir, {
		meters: [
			serializeAccount({
				...createAccount(1),
				fetchedAt: fetchedAt + 2,
				windows: [createWindow("7d", 99.8, {})],
				paid: "inUse",
			}),
		],
	});
	expect((await formatStatus(list)).match(/Extra usage is being billed/g)).toHaveLength(1);
	const levels = (await formatStatus(list)).match(/\w+ +\d+%/g).map(line => line.replace(/ +/, " "));
	expect(await formatStatus(list)).toMatch(/5h +available again/);
	expect(levels).toEqual(["7d 99%", "Opus 100%", "5h 100%", "7d 99%", "Opus 100%"]);
});

test("old records are pruned, unless their process lives", async () => {
	const dir = createTempDirectory();
	const records = [writeRecord(dir).record, writeLiveRecord(dir), writeRecord(dir).record];
	const paths = records.map(record => getRecordPath(dir, record));
	for (const path of paths.slice(0, 2)) utimesSync(path, 1, 1);
	await pruneRecords(dir);
	expect(paths.map(existsSync)).toEqual([false, true, true]);
});
