import { expect } from "vitest";
import { HOUR, MINUTE } from "../../time";
import { expectNoRequests } from "../support/assertions";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { TMUX } from "../support/tools";
import { waitForTicks, waitUntil } from "../support/wait";

const needs = [TMUX];
/** omp counts the repeats, and not the first round. */
const ROUNDS_OF_LOOP_3 = 4;

async function startBlockedTui(testEnv, options = {}, prompt = TASK) {
	const tui = await testEnv.startTui(options);
	const reset = testEnv.api.limit(2 * HOUR);
	await tui.submit(prompt);
	await tui.waitForText(/resuming in/);
	return { tui, reset };
}

scenario(
	"typing postpones the resume, visibly, even if it came just before the limit, and the draft survives",
	{ needs, settings: { IDLE_SECONDS: 3600 } },
	async (testEnv, api) => {
		const tui = await testEnv.startTui();
		const reset = api.limit(30 * MINUTE);
		const [requestReceived, typed] = [Promise.withResolvers(), Promise.withResolvers()];
		api.intercept = () => requestReceived.resolve() ?? typed.promise;
		await tui.submit(TASK);
		await requestReceived.promise;
		tui.press("-l", "half a thought");
		await tui.waitForText(/half a thought/);
		typed.resolve();
		await tui.waitForText(/resuming in/);
		testEnv.advanceClockTo(reset + MINUTE);
		await tui.waitForText(/postponed while you type/);
		await waitForTicks();
		expect(api.succeeded).toEqual([]);
		testEnv.advanceClock(HOUR);
		expect(await tui.waitForText(/Resumed after/)).toContain("half a thought");
		expect(api.succeeded[0].body).not.toContain("half a thought");
	},
);

scenario(
	"at 60 columns the cancel hint is not truncated, and the command has completions",
	{ needs },
	async testEnv => {
		const { tui } = await startBlockedTui(testEnv, { columns: 60 });
		expect(tui.screen()).toMatch(/⏸ Claude 5 Hour limit · resuming in 2h.*\n\s+\/auto-resume cancel/);
		tui.press("-l", "/auto-resume ca");
		await tui.waitForText(/End the wait/);
		await tui.submit("ncel");
		await tui.waitForText(/you cancelled it/);
		await expectNoRequests(testEnv);
	},
);

scenario(
	"over SSH the terminal is notified, and not the desktop",
	{ needs, env: { SSH_CONNECTION: "1", DISPLAY: ":77" } },
	async (testEnv, api) => {
		testEnv.writeExecutable("notify-send", 'echo shown > "$HOME/desktop"');
		testEnv.write(".omp/agent/config.yml", {
			...JSON.parse(testEnv.read(".omp/agent/config.yml")),
			completion: { notify: "off" },
			error: { notify: "off" },
		});
		const tui = await testEnv.startTui();
		const hasBellRung = () => testEnv.runTmux("display", "-p", "-t", tui.pane, "#{window_bell_flag}").trim() === "1";
		expect(hasBellRung()).toBe(false);
		api.limit(HOUR);
		await tui.submit(TASK);
		await waitUntil(hasBellRung);
		await waitForTicks();
		expect(testEnv.read("desktop")).toBe("");
	},
);

scenario("goal mode continues after the reset", { needs }, async (testEnv, api) => {
	const { reset } = await startBlockedTui(testEnv, {}, `/goal set ${TASK}`);
	await waitForTicks();
	// Goal mode sends one more request before it stops.
	expect(api.rejected.length).toBeLessThanOrEqual(2);
	api.reply = () =>
		api.succeeded.length === 0 ? [{ tool: "write", input: { path: "a.txt", content: "a" } }] : ["DONE"];
	testEnv.advanceClockTo(reset);
	// The third request is goal mode asking for more, after the resumed run has ended.
	await waitUntil(() => api.succeeded.length >= 3);
});

async function startBlockedLoop(testEnv) {
	const tui = await testEnv.startTui();
	await tui.submit("/loop 3");
	await tui.waitForText(/Loop mode enabled/);
	const reset = testEnv.api.limit(2 * HOUR);
	await tui.submit(TASK);
	await tui.waitForText(/resuming in/);
	await waitForTicks();
	return { tui, reset };
}

async function expectAllLoopRounds(testEnv, api) {
	const { tui, reset } = await startBlockedLoop(testEnv);
	expect(api.rejected).toHaveLength(1);
	testEnv.advanceClockTo(reset);
	await tui.waitForText(/Loop limit reached/);
	expect(api.succeeded).toHaveLength(ROUNDS_OF_LOOP_3);
}

scenario("loop mode keeps its rounds through a limit", { needs, settings: { IDLE_SECONDS: 1 } }, expectAllLoopRounds);

scenario("the same prompt typed again is sent at once", { needs }, async (testEnv, api) => {
	const { tui } = await startBlockedTui(testEnv);
	api.lift();
	const countOccurrences = () => tui.screen().split(TASK).length;
	const before = countOccurrences();
	tui.press("Up");
	await waitUntil(() => countOccurrences() > before);
	tui.press("Enter");
	await waitUntil(() => api.succeeded.length === 1);
});

scenario("a prompt given with --continue is sent, not held behind the saved wait", { needs }, async (testEnv, api) => {
	await (await testEnv.startBlockedSession(HOUR)).omp.kill();
	api.lift();
	await testEnv.startTui({ args: ["--continue", "Change of plan"] });
	await waitUntil(() => api.succeeded.some(request => request.body.includes("Change of plan")));
});

scenario("/clear ends the wait", { needs }, async testEnv => {
	const { tui } = await startBlockedTui(testEnv);
	await tui.submit("/clear");
	await waitUntil(async () => (await testEnv.runCli("log")).stdout.includes("the conversation was cleared"));
	await expectNoRequests(testEnv);
});

scenario(
	"a loop that resets between rounds keeps them too",
	{ needs, config: { loop: { mode: "reset" } } },
	expectAllLoopRounds,
);

scenario("a loop's wait survives a clean shutdown", { needs }, async testEnv => {
	const { reset } = await startBlockedLoop(testEnv);
	const [{ id }] = await testEnv.listSessions();
	await testEnv.killTmux("SIGHUP");
	// `--continue` opens a new session if omp's daemon is slow to say that this one is free.
	const reopened = await testEnv.startRpc("--resume", id);
	await reopened.waitForCountdown();
	testEnv.advanceClockTo(reset);
	await reopened.waitForToast(/Resumed after/);
});

scenario('a second "." is the user retrying', { needs }, async (testEnv, api) => {
	const { tui } = await startBlockedTui(testEnv);
	const submitDot = async () => {
		await tui.waitForText(/resuming in/);
		tui.press("-l", ".");
		await tui.waitForText(/ \.$/m);
		tui.press("Enter");
	};
	await submitDot();
	await waitUntil(() => api.rejected.length === 2);
	await waitForTicks();
	api.lift();
	await submitDot();
	await waitUntil(() => api.succeeded.length === 1);
});

scenario("a cancel ends a loop's wait, and no round follows", { needs }, async testEnv => {
	const { tui } = await startBlockedLoop(testEnv);
	await tui.submit("/auto-resume cancel");
	await tui.waitForText(/you cancelled it/);
	await expectNoRequests(testEnv);
});

scenario(
	"/reload does not disturb a resume that typing has postponed",
	{ needs, settings: { IDLE_SECONDS: 600 } },
	async (testEnv, api) => {
		const { tui, reset } = await startBlockedTui(testEnv);
		testEnv.advanceClockTo(reset - 5 * MINUTE);
		await tui.waitForText(/resuming in [45]m/);
		tui.press("-l", "half a thought");
		await tui.waitForText(/half a thought/);
		tui.press("C-u");
		await waitUntil(() => !tui.screen().includes("half a thought"));
		testEnv.advanceClockTo(reset + MINUTE);
		await tui.waitForText(/postponed while you type/);
		await tui.submit("/reload");
		expect(await tui.waitForText(/Reloaded.*postponed while you type/is)).not.toContain("was closed");
		testEnv.advanceClock(11 * MINUTE);
		await tui.waitForText(/Resumed after/);
		expect(api.succeeded).toHaveLength(1);
	},
);

scenario("/reload keeps a wait that /auto-resume on allowed after --no-auto-resume", { needs }, async testEnv => {
	const tui = await testEnv.startTui({ args: ["--no-auto-resume"] });
	await tui.submit("/auto-resume on");
	await tui.waitForText(/Turned on/);
	const reset = testEnv.api.limit(2 * HOUR);
	await tui.submit(TASK);
	await tui.waitForText(/resuming in 2h/);
	await tui.submit("/reload");
	await tui.waitForText(/Reloaded/i);
	testEnv.advanceClockTo(reset - 30 * MINUTE);
	await tui.waitForText(/resuming in (30|29)m/);
	testEnv.advanceClockTo(reset);
	await tui.waitForText(/Resumed after/);
});

scenario("an agent started with /tan resumes after the limit", { needs }, async (testEnv, api) => {
	const tui = await testEnv.startTui();
	await tui.submit(TASK);
	await waitUntil(() => api.succeeded.length);
	await waitForTicks();
	const reset = api.limit(2 * HOUR);
	await tui.submit("/tan Count the rows");
	await tui.waitForText(/subagent resuming in/);
	testEnv.advanceClockTo(reset);
	await waitUntil(() => api.succeeded.some(request => request.body.includes("Count the rows")));
});

scenario(
	"with omp's own wait on, there is one countdown, and a loop continues after an early reset",
	{ needs, retry: { waitForUsageReset: true } },
	async (testEnv, api) => {
		const tui = await testEnv.startTui();
		await tui.submit("/loop 3");
		await tui.waitForText(/Loop mode enabled/);
		api.limit(2 * HOUR);
		await tui.submit(TASK);
		const screen = await tui.waitForText(/omp retries · \/auto-resume cancel/);
		expect(screen.split("\n").filter(line => / in (2h|1h59)/.test(line))).toHaveLength(1);
		api.lift();
		testEnv.advanceClock(6 * MINUTE);
		await tui.waitForText(/Loop limit reached/);
		expect(api.succeeded).toHaveLength(ROUNDS_OF_LOOP_3);
	},
);
