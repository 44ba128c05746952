import { mkdirSync, readdirSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { sendCommand } from "../../ipc/client";
import { SessionList } from "../../registry/list";
import { VERSION } from "../../settings";
import { getSocketPath } from "../../store/record";
import { HOUR } from "../../time";
import { expectNoRequests, expectSingleResume } from "../support/assertions";
import { ROOT, TASK } from "../support/environment";
import { writeRecord } from "../support/fixtures";
import { APPROVAL, LAST_ANSWER, QUEUED, startFiveSessions } from "../support/night";
import { scenario } from "../support/scenario";
import { TMUX } from "../support/tools";
import { waitForTicks, waitUntil } from "../support/wait";
import { anthropic, createHttpError, createUtilizationHeaders } from "../support/wire";

const CONFIG = ".omp/agent/auto-resume.yml";
const CANCELLED = `Cancelled. Dropped from the queue, and not sent: "${QUEUED}"`;

scenario("status, send, resume and log work on a session that we did not start", async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(2 * HOUR);
	const usageRequests = api.usageRequests.length;
	const [session] = await testEnv.listSessions();
	const resumeAt = new Date(reset + 1000).toISOString();
	expect(session).toMatchObject({ name: "project", cwd: testEnv.cwd, state: "waiting", limit: "Claude 5 Hour limit" });
	expect(Math.abs(Date.parse(session.resumeAt) - Date.parse(resumeAt))).toBeLessThan(5000);
	const { stdout } = await testEnv.runCli();
	expect(stdout).toMatch(
		/\* +project +waiting .* ~\/project .*Claude 5 Hour limit: resuming in [12]h.*a@example\.test.*Claude 5 Hour +100% +resets in/s,
	);
	expect(stdout).not.toContain("\x1b");
	expect(api.usageRequests).toHaveLength(usageRequests);
	for (const name of ["", "usage.json", ...readdirSync(`${testEnv.store}/sessions`).map(name => `sessions/${name}`)]) {
		expect(statSync(join(testEnv.store, name)).mode & 0o077).toBe(0);
	}

	const rejected = { code: 1, stdout: "", stderr: expect.stringMatching(/^project: anthropic still rejects requests/) };
	expect(await testEnv.runCli("resume", "--all")).toMatchObject(rejected);
	expect(await testEnv.runCli("send", "project", "Mind the tests")).toMatchObject({
		...rejected,
		stderr: expect.stringMatching(/^project: Delivered\. anthropic still rejects requests/),
	});

	api.lift();
	expect(await testEnv.runCli("resume", session.id.slice(0, 6))).toMatchObject({
		code: 0,
		stdout: "project: Resumed.\n",
	});
	await expectSingleResume(api, omp, 0);
	expect((await testEnv.runCli("status")).stdout).not.toContain("100%");
	expect(await testEnv.runCli("resume", "project")).toMatchObject({
		code: 1,
		stderr: "project: Nothing is waiting.\n",
	});
	expect((await testEnv.runCli("send", "PROJECT", "--not-a-flag", "$(x); 日本語")).code).toBe(0);
	await waitUntil(() => api.succeeded[1]?.body.includes("--not-a-flag $(x); 日本語"));
	await omp.kill("SIGTERM");
	expect(await testEnv.listSessions()).toEqual([]);
	expect((await testEnv.runCli("log")).stdout).toMatch(/project +Claude 5 Hour limit reached.*Resumed after/s);
});

scenario("status shows five sessions in different states in 80 columns", { needs: [TMUX] }, async testEnv => {
	await startFiveSessions(testEnv);
	const terminal = testEnv.startTerminal([...testEnv.bun, join(ROOT, "cli/main.ts"), "status", "--watch"], 80);
	const screen = (await terminal.waitForText(/Claude 7 Day/)).replace(/\s+/g, " ");
	const at = "at (\\w+ )?\\d\\d:\\d\\d";
	const expectedPatterns = [
		"^3 need you, 1 waiting, 1 finished",
		`billing asking ${at} .* needs your approval\\. Tool: bash .*${APPROVAL} .* approve billing`,
		`search failed ${at} .* Gave up on .* after 2 hours of failed attempts.* Send a message to retry.`,
		`mobile cut off ${at} .* To continue: cd ~/code/mobile && omp --resume [\\w-]{36} `,
		`reports waiting since .* Claude 5 Hour limit: resuming in \\w+ \\(.*\\) Queued: ${QUEUED}`,
		`docs finished ${at} .* ${LAST_ANSWER}`,
	];
	expect(screen).toMatch(new RegExp(expectedPatterns.join(".*")));
	const sessions = await testEnv.listSessions();
	expect(sessions.map(({ state, outcome }) => [state, outcome?.kind])).toEqual([
		["idle", "asking"],
		["idle", "failed"],
		["stopped", "cut-off"],
		["waiting", undefined],
		["idle", "finished"],
	]);
	expect(sessions[4].outcome).toEqual({
		kind: "finished",
		at: expect.stringMatching(/^\d{4}-.*Z$/),
		text: LAST_ANSWER,
	});
	expect((await testEnv.runCli("log")).stdout).toMatch(
		/docs +Finished.*search +Gave up.*billing.*mobile +omp has ended/s,
	);
	expect((await testEnv.runCli("cancel", "--all")).stdout).toBe(`reports: ${CANCELLED}\n`);
});

scenario("an omp -p that has failed or finished can be read afterwards", async (testEnv, api) => {
	await testEnv.startPrintMode("Hello").done;
	api.intercept = () => createHttpError(400, "The request is malformed.");
	await testEnv.startPrintMode("Hello").done;
	expect((await testEnv.runCli("status")).stdout).toMatch(
		/^1 needs you, 1 finished.*failed.*HTTP 400.*finished.*DONE/s,
	);
	expect((await testEnv.runCli("log", "project")).stdout).toMatch(/Finished: DONE.*HTTP 400/s);
});

scenario("a cancel reaches an omp whose socket is missing, and prints what it drops", async (testEnv, api) => {
	// A waiting omp recreates a socket that was removed, but not one that it could never open.
	const blockingFile = testEnv.write(`${testEnv.store}/sessions`, "");
	const omp = await testEnv.startRpc();
	rmSync(blockingFile);
	api.limit(HOUR);
	omp.prompt(TASK);
	await omp.waitForCountdown();
	omp.prompt(`/queue ${QUEUED}`);
	await waitUntil(async () => /socket is missing.*Queued: /s.test((await testEnv.runCli("status")).stdout));
	expect(await testEnv.runCli("resume", "project")).toMatchObject({
		code: 1,
		stderr: expect.stringContaining("socket"),
	});
	expect(await testEnv.runCli("cancel", "project")).toMatchObject({ code: 0, stdout: `project: ${CANCELLED}\n` });
	expect(await testEnv.listSessions()).toMatchObject([{ state: "idle", outcome: { kind: "cancelled" } }]);
	await expectNoRequests(testEnv);
});

scenario("a stopped session can be cancelled, and stays so when it is reopened", async testEnv => {
	const { omp } = await testEnv.startBlockedSession(HOUR);
	await testEnv.runCli("send", "--queue", "project", QUEUED);
	await omp.kill();
	expect(await testEnv.listSessions()).toMatchObject([{ state: "stopped", outcome: { kind: "cut-off" } }]);
	expect(await testEnv.runCli("send", "project", "hello")).toMatchObject({
		code: 1,
		stderr: expect.stringContaining("not running"),
	});
	expect(await testEnv.runCli("cancel", "project")).toMatchObject({ code: 0, stdout: `project: ${CANCELLED}\n` });
	expect(await testEnv.listSessions()).toEqual([]);
	expect((await testEnv.runCli("log")).stdout).toContain(QUEUED);
	await testEnv.startRpc("--continue");
	await expectNoRequests(testEnv);
});

scenario("a command that a suspended omp did not receive is not executed later", async (testEnv, api) => {
	const omp = await testEnv.startRpc();
	await waitUntil(async () => (await testEnv.listSessions()).length);
	const list = new SessionList(testEnv.store);
	const [{ id, key }] = (await list.read().finally(() => list.close())).sessions;
	omp.process.kill("SIGSTOP");
	expect((await testEnv.runCli("status")).stdout).toMatch(/^1 needs you.*project +suspended/s);
	expect((await sendCommand(getSocketPath(testEnv.store, key), id, { type: "send", text: "hello" })).ok).toBe(false);
	expect(await testEnv.runCli("send", "project", "hello")).toMatchObject({
		code: 1,
		stderr: expect.stringContaining("suspended"),
	});
	omp.process.kill("SIGCONT");
	await waitForTicks();
	expect(api.requests).toEqual([]);
});

for (const [name, dir, env] of [
	["a profile", ".omp/profiles/night/agent", () => ({ OMP_PROFILE: "night" })],
	["a long PI_CODING_AGENT_DIR", `${"deep/".repeat(24)}agent`, path => ({ PI_CODING_AGENT_DIR: path })],
]) {
	scenario(`status follows ${name}`, async testEnv => {
		const path = join(testEnv.home, dir);
		mkdirSync(join(path, ".."), { recursive: true });
		renameSync(testEnv.agentDir, path);
		const plain = { ...testEnv.env };
		Object.assign(testEnv.env, env(path));
		await testEnv.startBlockedSession(HOUR);
		expect(await testEnv.listSessions()).toMatchObject([{ state: "waiting" }]);
		expect((await testEnv.runCli("resume", "project")).stderr).toContain("anthropic");
		testEnv.env = plain;
		expect(await testEnv.listSessions()).toEqual([]);
		if (name === "a profile") expect((await testEnv.runCli("--profile", "night", "cancel", "project")).code).toBe(0);
	});
}

scenario("names stay text in the table, and an ambiguous name is rejected", async testEnv => {
	writeRecord(testEnv.store, { name: "\x1b]0;title\x07red\nline" });
	writeRecord(testEnv.store, { name: "日本語", id: "0123456789a" });
	writeRecord(testEnv.store, { name: "日本語", id: "0123456789b" });
	testEnv.write(`${testEnv.store}/sessions/broken.x.json`, "{");
	const { code, stdout, stderr } = await testEnv.runCli("ls");
	expect([code, stderr]).toEqual([0, expect.stringContaining("broken.x.json")]);
	expect(stdout).toContain("\\x1b]0;title\\x07red\\x0aline");
	const columns = stdout
		.split("\n")
		.filter(line => line.includes(" cut off "))
		.map(line => Bun.stringWidth(line.split(" cut off ")[0]));
	expect([columns.length, new Set(columns).size]).toEqual([3, 1]);
	expect(await testEnv.runCli("cancel", "日本語")).toMatchObject({
		code: 2,
		stderr: expect.stringContaining("日本語-789b"),
	});
	expect((await testEnv.runCli("cancel", "nobody")).code).toBe(1);
});

scenario("status --watch follows the sessions", async testEnv => {
	const watch = testEnv.startCli(["status", "--watch", "--json"]);
	await waitUntil(() => watch.stdout.includes('"sessions":[]'));
	writeRecord(testEnv.store, { name: "newcomer" });
	await waitUntil(() => watch.stdout.includes("newcomer"));
});

scenario("it follows the usual conventions", async testEnv => {
	expect((await testEnv.runCli("--version")).stdout).toBe(`${VERSION}\n`);
	expect(await testEnv.runCli("up", "--help")).toMatchObject({ code: 0, stdout: expect.stringContaining("Examples:") });
	for (const args of [["stauts"], ["status", "--nope"], ["resume"], ["send", "a"], ["dash", "--port", "x"], ["init"]]) {
		expect(await testEnv.runCli(...args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(/\w/) });
	}
});

scenario("the bin loads nothing from the current directory", async testEnv => {
	testEnv.write("project/.env", "OMP_PROFILE=NOT VALID\n");
	testEnv.write("project/bunfig.toml", 'preload = ["./run.ts"]\n');
	testEnv.write("project/run.ts", 'console.log("ran");');
	const { code, stdout } = await testEnv.spawn([join(ROOT, "cli/main.ts"), "status", "--json"]).done;
	expect([code, stdout]).toEqual([0, '{"version":1,"sessions":[]}\n']);
});

scenario("without tmux, only the commands that need it refuse", async testEnv => {
	const run = (...args) => testEnv.startCli(args, { env: { PATH: `${testEnv.home}/bin` } }).done;
	for (const command of ["work", "up", "down"]) {
		expect(await run(command)).toMatchObject({ code: 3, stderr: expect.stringContaining("install tmux") });
	}
	for (const args of [["status"], ["log"], ["add", "."], ["doctor"]]) expect((await run(...args)).code).toBe(0);
});

scenario("init, add and prompt edit the config, and never an invalid one", async testEnv => {
	for (const path of ["code/a", "code/deep/b", "code/a/node_modules/c"]) testEnv.write(`${path}/.git/HEAD`, "");
	expect((await testEnv.runCli("init", "--defaults")).stdout).toContain("Added a, b to");
	expect((await testEnv.runCli("add", "../code/a")).stdout).toContain("a is already in");
	testEnv.env.EDITOR = `"${testEnv.writeExecutable("my editor", 'printf "%s\\r\\n" "$1" > "$2"')}" 'Say "hi" $(now)'`;
	expect((await testEnv.runCli("prompt", "b")).code).toBe(0);
	expect(testEnv.read(CONFIG)).toMatch(/path: ~\/code\/deep\/b\n +name: b\n +prompt: Say "hi" \$\(now\)\n/);

	testEnv.env.EDITOR = testEnv.writeExecutable(
		"breaker",
		`echo "kept words" > "$1"; echo "oops: [" >> "$HOME/${CONFIG}"`,
	);
	const { code, stderr } = await testEnv.runCli("prompt", "a");
	expect([code, testEnv.read(stderr.match(/in (\S+)$/m)[1])]).toEqual([1, "kept words\n"]);
	const broken = testEnv.read(CONFIG);
	for (const args of [
		["add", "."],
		["init", "--defaults"],
		["prompt", "a"],
	]) {
		expect(await testEnv.runCli(...args)).toMatchObject({
			code: 2,
			stderr: expect.stringMatching(/auto-resume\.yml, line \d+/),
		});
	}
	expect(testEnv.read(CONFIG)).toBe(broken);
});

scenario("status shows the utilization from response headers, with no usage request", async (testEnv, api) => {
	const headers = createUtilizationHeaders(0.42, api.now() + HOUR);
	api.reply = () => anthropic.createResponse(["DONE"], { headers });
	(await testEnv.startRpc()).prompt("Hello");
	await waitUntil(async () => /Claude 5 Hour +42%/.test((await testEnv.runCli("status")).stdout));
	expect(testEnv.read(`${testEnv.store}/usage.json`)).toBe("");
});

scenario("a command for a session that omp has left is rejected", async (testEnv, api) => {
	const omp = await testEnv.startRpc();
	const [{ id, key }] = (await new SessionList(testEnv.store).read()).sessions;
	await omp.call({ type: "new_session" });
	const result = await sendCommand(getSocketPath(testEnv.store, key), id, { type: "send", text: "Hello" });
	expect(result).toEqual({ ok: false, text: "That omp has moved to another session." });
	expect(api.requests).toEqual([]);
});
