import { expect } from "vitest";
import { HOUR, MINUTE } from "../../time";
import {
	expectNoRequests,
	expectPushTitles,
	expectSingleResume,
	WAITING_RESUMED_FINISHED,
} from "../support/assertions";
import { getTitles } from "../support/attempts";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { TMUX } from "../support/tools";
import { waitForTicks, waitUntil } from "../support/wait";
import { createHttpError } from "../support/wire";

const isLinux = process.platform === "linux";
const desktop = { env: { DISPLAY: ":77" }, needs: [isLinux] };

scenario(
	"sessions behind one limit notify once of the wait and the resume, and each of its own finish",
	desktop,
	async (testEnv, api) => {
		testEnv.writeExecutable("notify-send", 'echo "$@" >> "$HOME/desktop"');
		const sessions = [await testEnv.startRpc(), await testEnv.startRpc(), await testEnv.startRpc()];
		const reset = api.limit(HOUR);
		for (const omp of sessions) omp.prompt(TASK);
		for (const omp of sessions) await omp.waitForCountdown();
		await waitUntil(() => testEnv.read("desktop"));
		testEnv.advanceClockTo(reset);
		await waitUntil(() => api.succeeded.length === 3 && testEnv.read("desktop").includes("resumed"));
		await waitUntil(() => api.pushes.length >= 5);
		await waitForTicks();
		expect(testEnv.read("desktop")).toMatch(/^.*omp is waiting project: Claude 5 Hour limit.*\n.*omp resumed.*\n$/);
		expect(api.pushes.map(push => push.body.replace(/(\w{3} )?\d\d:\d\d/, "T"))).toEqual([
			"Claude 5 Hour limit reached. Resuming at T.",
			"Resumed after the Claude 5 Hour limit.",
			...sessions.map(() => "The work has finished."),
		]);
		expect(api.pushes.map(push => push.headers.priority)).toEqual(["default", "default", "low", "low", "low"]);
		expect(JSON.stringify(api.pushes)).not.toMatch(/invoice|example\.test|sk-ant|project|oar-/);
	},
);

scenario(
	"a hanging notifier and a hanging push do not delay the resume, and time out",
	desktop,
	async (testEnv, api) => {
		testEnv.writeExecutable("notify-send", 'echo $$ > "$HOME/notifier"; exec sleep 100');
		api.interceptPush = () => new Promise(() => {});
		const { omp, reset } = await testEnv.startBlockedSession(HOUR);
		const pid = Number(await waitUntil(() => testEnv.read("notifier")));
		testEnv.advanceClockTo(reset);
		await expectSingleResume(api, omp, reset);
		await omp.waitForToast(/push failed: the ntfy server did not respond in time/);
		await waitUntil(() => !/\(sleep\) [^Z]/.test(testEnv.read(`/proc/${pid}/stat`)));
		await waitUntil(() => !/\(sleep\) [^Z]/.test(testEnv.read(`/proc/${Number(testEnv.read("notifier"))}/stat`)));
	},
);

scenario("desktop off shows nothing", { ...desktop, settings: { DESKTOP: "off" } }, async testEnv => {
	testEnv.writeExecutable("notify-send", 'touch "$HOME/desktop"; echo shown > "$HOME/desktop"');
	await testEnv.startBlockedSession(HOUR);
	await waitForTicks();
	expect(testEnv.read("desktop")).toBe("");
});

scenario("a repository cannot choose where pushes go", async (testEnv, api) => {
	const repositoryUrl = `${api.ntfyUrl}-of-repository`;
	delete testEnv.env.OMP_AUTO_RESUME_NTFY_URL;
	testEnv.write("project/.env", `OMP_AUTO_RESUME_NTFY_URL=${repositoryUrl}\n`);
	testEnv.write("project/.omp/plugin-overrides.json", {
		settings: { "omp-auto-resume": { ntfyUrl: repositoryUrl, message: "onwards" } },
	});
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	testEnv.advanceClockTo(reset);
	await expectSingleResume(api, omp, reset);
	expect(api.succeeded[0].body).toContain("onwards");
	expect(api.pushes).toEqual([]);
});

/** Advances the clock past idleSeconds, expects exactly one push, and returns its body. */
async function expectPushWhenAway(testEnv) {
	await waitForTicks();
	expect(testEnv.api.pushes).toEqual([]);
	testEnv.advanceClock(20 * MINUTE);
	await waitUntil(() => testEnv.api.pushes.length);
	await expectNoRequests(testEnv);
	expect(testEnv.api.pushes).toMatchObject([{ headers: { title: "omp needs you", priority: "high" } }]);
	return testEnv.api.pushes[0].body;
}

const longIdleTimeout = { settings: { IDLE_SECONDS: 600 } };
const createRevokedError = () => createHttpError(401, "This access token was revoked.");

scenario(
	"a question is pushed once the user is away, without its text",
	{ ...longIdleTimeout, needs: [TMUX] },
	async (testEnv, api) => {
		const html = '<form><label>Drop the invoices?<input type="checkbox" name="drop"></label></form>';
		api.reply = () => [{ tool: "ask", input: { html } }];
		const tui = await testEnv.startTui();
		await tui.submit(TASK);
		await tui.waitForText(/Drop the invoices\?/);
		expect(await expectPushWhenAway(testEnv)).toBe("The agent has a question.");
		expect(api.requests).toHaveLength(1);
	},
);

scenario(
	"an approval is pushed, stays on the desktop with the session's name, and is left unanswered",
	{ ...desktop, ...longIdleTimeout },
	async (testEnv, api) => {
		testEnv.writeExecutable("notify-send", 'echo "$@" >> "$HOME/desktop"');
		api.reply = () => [{ tool: "bash", input: { command: 'echo ran > "$HOME/secret-run"' } }];
		const omp = await testEnv.startRpc("--approval-mode", "always-ask");
		await omp.call({ type: "set_session_name", name: "billing" });
		omp.prompt(TASK);
		await waitUntil(async () => (await testEnv.listSessions())[0]?.outcome?.kind === "asking");
		expect(await expectPushWhenAway(testEnv)).toBe("A tool call needs your approval.");
		const shown = await waitUntil(() => testEnv.read("desktop"));
		expect(shown).toMatch(/--urgency critical.*omp needs you billing: A tool call needs your approval/);
		expect(shown).toContain("--expire-time 0");
		expect(testEnv.read("secret-run")).toBe("");
	},
);

scenario(
	"the dialog about a saved reset is pushed, and left unanswered",
	{ ...longIdleTimeout, needs: [TMUX] },
	async (testEnv, api) => {
		const grant = { id: "saved", resets_left: 1, usable_now: true, clears: ["five_hour", "seven_day"], blocking: [] };
		const savedResets = { eligible: true, grants: [grant], next_grant_id: grant.id };
		api.interceptUsage = payload => Response.json({ ...payload, cedar_ember: savedResets });
		const tui = await testEnv.startTui();
		api.limit(50 * HOUR, { window: "7d" });
		await tui.submit(TASK);
		await tui.waitForText(/Spend|Redeem/);
		expect(await expectPushWhenAway(testEnv)).toBe("omp asks whether to redeem a saved reset.");
		expect(api.requests).toHaveLength(1);
	},
);

scenario(
	"a revoked credential is pushed once the user is away, as log in again",
	longIdleTimeout,
	async (testEnv, api) => {
		api.intercept = createRevokedError;
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		await omp.waitForToast(/Log in again/);
		expect(await expectPushWhenAway(testEnv)).toMatch(/anthropic credential is no longer valid\. Log in again/);
	},
);

scenario("a credential that is revoked during the wait ends it at the first attempt", async (testEnv, api) => {
	const { omp, reset } = await testEnv.startBlockedSession(HOUR);
	api.intercept = createRevokedError;
	testEnv.advanceClockTo(reset);
	await expectPushTitles(api, ["omp is waiting", "omp needs you"]);
	expect(api.pushes[1].body).toContain("Log in again");
	expect((await omp.command("log")).match(/Attempting to resume/g)).toHaveLength(1);
	await expectNoRequests(testEnv);
});

scenario(
	"a failure that the user has handled, and an ordinary finish, are not pushed",
	longIdleTimeout,
	async (testEnv, api) => {
		api.intercept = () => createHttpError(400, "messages.1: unexpected role");
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		await omp.waitForToast(/is not retryable/);
		await omp.waitForIdle();
		api.intercept = () => {};
		omp.prompt("Try it another way");
		await waitUntil(() => api.succeeded.length);
		await omp.waitForIdle();
		await expectNoRequests(testEnv);
		expect(api.pushes).toEqual([]);
	},
);

scenario(
	"pushNames names the session, and a push that fails is retried",
	{ settings: { PUSH_NAMES: "on" } },
	async (testEnv, api) => {
		api.interceptPush = () => new Response(null, { status: 503 });
		const { omp, reset } = await testEnv.startBlockedSession(HOUR);
		await omp.waitForToast(/push failed: .*HTTP 503\. It will be retried/);
		testEnv.advanceClockTo(reset);
		await omp.waitForToast(/Resumed after/);
		const delivered = [];
		api.interceptPush = () => void delivered.push(api.pushes.at(-1));
		testEnv.advanceClock(2 * MINUTE);
		await waitUntil(() => delivered.length >= 3);
		await waitForTicks();
		expect(getTitles(delivered)).toEqual(WAITING_RESUMED_FINISHED);
		for (const { body } of delivered) expect(body).toMatch(/^project: /);
	},
);

scenario("another extension receives each notification event", async testEnv => {
	const listener = `import { appendFileSync } from "node:fs";
	export default pi => {
		pi.events.on("auto-resume:announcement", event => appendFileSync(process.env.HOME + "/events", JSON.stringify(event) + "\\n"));
	};`;
	const { reset } = await testEnv.startBlockedSession(HOUR, {}, ["-e", testEnv.write("listener.ts", listener)]);
	testEnv.advanceClockTo(reset);
	await waitUntil(() => testEnv.read("events").includes("finished"));
	const events = testEnv
		.read("events")
		.trim()
		.split("\n")
		.map(line => JSON.parse(line));
	expect(events.map(({ kind }) => kind)).toEqual(["blocked", "resumed", "finished"]);
	expect(events[2]).toEqual({
		version: 1,
		kind: "finished",
		at: expect.any(Number),
		title: "omp finished",
		body: "The work has finished.",
		priority: "low",
		detail: "DONE",
		session: { id: expect.any(String), name: "project", cwd: testEnv.cwd },
	});
});

scenario(
	"the preflight check lists changed settings, pushes, and what could stall the night",
	{ settings: { MAX_RESUMES: 3, KEEP_AWAKE: "off" } },
	async (testEnv, api) => {
		const grant = { id: "saved", resets_left: 1, clears: ["five_hour", "seven_day_overage_included"], blocking: [] };
		api.interceptUsage = payload => Response.json({ ...payload, cedar_ember: { eligible: true, grants: [grant] } });
		const riskyStatus = await (await testEnv.startRpc("--approval-mode", "always-ask")).command("status");
		expect(riskyStatus).toContain("Settings: maxResumes 3, keepAwake off.");
		expect(riskyStatus).toContain("Pushes: set up.");
		expect(riskyStatus).toMatch(
			/approval mode is always-ask.*ask whether to redeem it\. Set .*claudeResets\.autoRedeemFable/s,
		);
		expect(riskyStatus).not.toContain(api.ntfyUrl);

		for (const name of ["NTFY_URL", "MAX_RESUMES", "KEEP_AWAKE"]) delete testEnv.env[`OMP_AUTO_RESUME_${name}`];
		const claudeResets = { autoRedeem5h: "no", autoRedeemWeekly: "no", autoRedeemFable: "no" };
		testEnv.write(".omp/agent/config.yml", { ...Bun.YAML.parse(testEnv.read(".omp/agent/config.yml")), claudeResets });
		const defaultStatus = await (await testEnv.startRpc()).command("status");
		expect(defaultStatus).toMatch(/Settings: all at their defaults\.\nPushes: not set up/);
		expect(defaultStatus).not.toContain("Before you leave");
	},
);
