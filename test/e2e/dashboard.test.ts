import { join } from "node:path";
import { expect } from "vitest";
import { SESSION_ACTIONS } from "../../dashboard/session-actions";
import { HOUR, MINUTE } from "../../time";
import { getButton, getCard, startDashboard, waitForToast, withPage } from "../support/dashboard";
import { startTunnel } from "../support/dashboard-proxies";
import { TASK } from "../support/environment";
import { createActivity, STOP, writeRecord, writeSessionFile } from "../support/fixtures";
import { Rpc } from "../support/process";
import { scenario } from "../support/scenario";
import { CHROMIUM, TMUX } from "../support/tools";
import { waitUntil } from "../support/wait";

const createPost = body => ({ method: "POST", body: typeof body === "string" ? body : JSON.stringify(body) });
const inBrowser = { needs: [CHROMIUM] };
const locateResumeIndicators = page => page.getByRole("timer").or(page.getByRole("button", { name: "Resume" }));
const getTitles = (page, selector) => page.locator(selector).evaluateAll(all => all.map(element => element.title));

const writeFinishedRecord = (testEnv, name) =>
	writeRecord(testEnv.store, { name, ...createActivity("idle", { code: "finished", text: "Done." }) }, true);

scenario("every API route needs this run's token", async testEnv => {
	const { record } = writeRecord(testEnv.store);
	const { call, token } = await startDashboard(testEnv);
	const session = `sessions/${record.id}`;
	const reads = ["sessions", "updates", "repositories", `${session}/messages`, "unknown"];
	const writes = [
		"resume-all",
		"repositories/x/launch",
		...[...Object.keys(SESSION_ACTIONS), "send"].map(verb => `${session}/${verb}`),
	];
	for (const authorization of ["", "Bearer ", `Bearer ${token}x`]) {
		for (const path of [...reads, ...writes]) {
			const method = reads.includes(path) ? "GET" : "POST";
			expect((await call(`/api/${path}`, { method, headers: { authorization } })).status, path).toBe(401);
		}
	}
	expect(await (await call("/api/sessions")).json()).toEqual({ version: 1, sessions: await testEnv.listSessions() });
	expect((await startDashboard(testEnv)).token).not.toBe(token);
});

scenario("a foreign Host or Origin is refused, even with the token", async testEnv => {
	const { call, url } = await startDashboard(testEnv);
	const getStatus = async (headers, path = "/api/sessions") => (await call(path, { headers })).status;
	for (const host of ["evil.example", `localhost.evil.example:${url.port}`]) {
		expect([await getStatus({ host }), await getStatus({ host }, "/")]).toEqual([403, 403]);
	}
	for (const origin of ["http://evil.example", "null", "http://127.0.0.1:1"])
		expect(await getStatus({ origin })).toBe(403);
	expect(await getStatus({ host: "localhost:9000", origin: "http://localhost:9000" })).toBe(200);
	const page = await call("/");
	expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/);
	expect(await page.text()).not.toContain(url.searchParams.get("token"));
});

scenario("a path in place of an id and a body over 1 MB are rejected", async testEnv => {
	const { record } = writeRecord(testEnv.store);
	testEnv.write("code/inside/.git/HEAD", "");
	await testEnv.runCli("init", "--defaults");
	const outside = join(testEnv.write("outside/.git/HEAD", ""), "../..");
	const { call } = await startDashboard(testEnv);
	const hashed = Bun.SHA256.hash(outside, "hex").slice(0, 16);
	for (const id of [encodeURIComponent(outside), hashed]) {
		expect((await call(`/api/repositories/${id}/launch`, createPost({ path: outside }))).status).toBe(404);
	}
	for (const path of ["/api/sessions/..%2F..%2Fagent.db/messages", "/..%2Fserver.ts", "/main.tsx"]) {
		expect((await call(path)).status).toBe(404);
	}
	const send = `/api/sessions/${record.id}/send`;
	expect((await call(send, createPost({ text: "x".repeat(1_000_001) }))).status).toBe(413);
	for (const body of ["{", "null", { text: 7 }]) expect((await call(send, createPost(body))).status).toBe(400);
	expect((await call(`/api/sessions/${record.id}/stop`, createPost({}))).status).toBe(409);
});

scenario(
	"the page follows a real session through a block, the countdown, a resume and a message",
	{ needs: [CHROMIUM] },
	async (testEnv, api) => {
		await withPage((await startDashboard(testEnv)).url, async page => {
			await page.getByText("No sessions yet").waitFor();
			await page.getByText("the extension may be missing").waitFor();
			expect(page.url()).not.toContain("token");
			await testEnv.startBlockedSession(HOUR / 2);
			await getCard(page, "project").getByText(TASK).waitFor();
			const timer = getCard(page, "project").getByRole("timer");
			const first = await timer.textContent();
			expect(first).toMatch(/^(29|30)m/);
			testEnv.advanceClock(MINUTE);
			await waitUntil(async () => (await timer.textContent()) !== first);
			expect(await page.getByRole("meter", { name: "Claude 5 Hour" }).getAttribute("value")).toBe("100");

			await testEnv.runCli("send", "--queue", "project", "Then update the changelog");
			await getCard(page, "project").locator(".queued").getByText("Then update the changelog").waitFor();

			// By keyboard alone: open the card, and type while the session changes underneath.
			await waitUntil(async () => {
				await page.keyboard.press("Tab");
				return (await page.locator(":focus").textContent()) === "Open";
			});
			await page.keyboard.press("Enter");
			await page.locator("textarea:focus").waitFor();
			await page.keyboard.type("<img src=x onerror=alert(1)> and");
			testEnv.advanceClock(HOUR);
			await page.getByRole("log").getByText("DONE").nth(1).waitFor();
			await page.keyboard.type(" more");
			await page.keyboard.press("Control+Enter");
			await page.getByRole("log").getByText("<img src=x onerror=alert(1)> and more").waitFor();
			await waitUntil(() => api.succeeded[2]?.body.includes("alert(1)> and more"));
			await waitUntil(async () => (await page.getByRole("textbox").inputValue()) === "");
			await page.keyboard.press("Escape");
			await page.locator(".track .mark.resumed").waitFor();
			expect(await page.locator(".track .bar.waiting").count()).toBe(1);
			expect(await page.getByText("100%").count()).toBe(0);
			expect(await page.getByRole("meter", { name: "Claude 5 Hour" }).count()).toBe(1);
		});
	},
);

scenario("the page launches, resumes, cancels, copies and stops", { needs: [CHROMIUM, TMUX] }, async (testEnv, api) => {
	for (const name of ["shop", "till"]) testEnv.write(`code/${name}/.git/HEAD`, "");
	testEnv.write(".omp/agent/auto-resume.yml", "folders: [~/code]");
	await testEnv.startRpc("--cwd", join(testEnv.home, "code/till"));
	await withPage((await startDashboard(testEnv)).url, async page => {
		await getButton(page, "Launch…").click();
		await page.getByRole("searchbox").fill("nothing");
		await page.getByText("No repository matches").waitFor();
		await page.getByRole("searchbox").fill("");
		await getButton(page, "Launch shop").click();
		await waitForToast(page, /shop: started/);
		expect(testEnv.read(".omp/agent/auto-resume.yml")).not.toContain("shop");

		await page.getByText("Already running here: till").waitFor();
		await getButton(page, "Launch till").click();
		await page.getByText("Two agents in one directory").waitFor();
		expect(await testEnv.listSessions()).toHaveLength(2);
		await page.getByRole("checkbox").check();
		await getButton(page, "Launch another anyway").click();
		await waitForToast(page, /till: started/);
		expect(testEnv.read(".omp/agent/auto-resume.yml")).toContain("~/code/till");
		await page.keyboard.press("Escape");
		await waitUntil(async () => new Set(await page.locator(".card h3").allTextContents()).size === 3);

		const shop = getCard(page, "shop");
		api.limit(HOUR);
		await getButton(shop, "Open").click();
		await page.getByRole("textbox").fill(TASK);
		await getButton(page, "Send").click();
		await waitForToast(page, /Delivered.*limit reached/);
		expect(await page.getByRole("textbox").inputValue()).toBe("");
		await page.keyboard.press("Escape");
		await getButton(shop, "Resume").click();
		await waitForToast(page, /^shop: anthropic still rejects requests. Waiting until/);
		await getButton(page, "Resume all").click();
		await waitForToast(page, /0 of 1 resumed.*still rejects requests/s);
		expect(await page.locator(".toasts .success", { hasText: /resum/i }).count()).toBe(0);

		await getButton(shop, "Cancel wait").click();
		await waitForToast(page, "shop: Cancelled.");
		await page.locator(".events li:first-child").getByText("you cancelled it").waitFor();
		await getButton(shop, "Copy attach").click();
		await waitForToast(page, "Copied");
		const attach = await page.evaluate(() => navigator.clipboard.readText());
		const inside = testEnv.startTerminal(["sh"]);
		testEnv.startTerminal(["-u", "TMUX", "tmux", "attach", "-t", inside.pane]);
		await waitUntil(() => testEnv.runTmux("list-clients"));
		await inside.submit(attach);
		await waitUntil(() => testEnv.runTmux("list-clients", "-F#{session_name}").includes("shop"));

		await getButton(shop, "Stop").click();
		expect(await testEnv.listSessions()).toHaveLength(3);
		await getButton(page, "Stop session").click();
		await waitForToast(page, "shop: Stopped.");
		expect(await testEnv.listSessions()).toHaveLength(2);
	});
});

scenario("a failed command, a question and a long answer are shown in full", inBrowser, async (testEnv, api) => {
	const command = "seq -f 'test %g passed' 40; echo FAILED; exit 1";
	const question =
		'<form><fieldset><legend>Skip the test?</legend><label><input type="radio" name="a" value="y">Yes</label></fieldset></form>';
	const replies = [
		[{ tool: "bash", input: { command } }],
		[`${"So far so good. ".repeat(400)}But one fails.`, { tool: "ask", input: { html: question } }],
	];
	api.reply = () => replies.shift();
	testEnv.spawn([...testEnv.omp, "--mode", "rpc-ui"], { stdin: "pipe" }, Rpc).prompt(TASK);
	await withPage((await startDashboard(testEnv)).url, async page => {
		await getCard(page, "project").getByRole("heading", { name: "Skip the test?" }).waitFor();
		expect(await page.title()).toBe("1 needs you · omp-auto-resume");
		await getButton(getCard(page, "project"), "Open").click();
		await page.locator("form").getByText("becomes your answer").waitFor();
		const log = page.getByRole("log");
		await log.getByText(`$ ${command}`).waitFor();
		await log.getByText(/But one fails\.\s+→ Asks: Skip the test\?/).waitFor();
		const output = log.locator("li", { hasText: "✗ Failed" });
		expect(await output.textContent()).toMatch(/more lines.*test 40 passed\nFAILED/s);
		await getButton(output, "Show all").click();
		await output.getByText("test 20 passed").waitFor();
	});
});

scenario(
	"with two credentials, the timeline shows work after a credential switch, and after a wait for both",
	{ ...inBrowser, logins: ["a", "b"] },
	async (testEnv, api) => {
		const turns = [];
		api.reply = ({ login }) => new Promise(respond => turns.push({ login, respond }));
		const waitForTurn = () => waitUntil(() => turns.shift());
		const step = [{ tool: "bash", input: { command: "true" } }];
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		const first = await waitForTurn();
		api.limit(5 * HOUR, { login: first.login });
		first.respond(step);
		const second = await waitForTurn();
		expect(second.login).not.toBe(first.login);
		testEnv.advanceClock(2.5 * HOUR);
		const reset = api.limit(HOUR, { login: second.login });
		second.respond(step);
		await omp.waitForCountdown();
		testEnv.advanceClockTo(reset + MINUTE);
		(await waitForTurn()).respond(step);
		const last = await waitForTurn();
		await omp.waitForToast(/Resumed/);
		testEnv.advanceClock(2 * HOUR);
		last.respond(["DONE"]);
		await withPage((await startDashboard(testEnv)).url, async page => {
			await getCard(page, "project").getByText("finished").waitFor();
			const getBarHours = bars => bars.map(bar => Math.round(Number.parseFloat(bar.style.width) * 0.48) / 2);
			expect((await page.locator(".bar.working").evaluateAll(getBarHours)).filter(Boolean)).toEqual([2.5, 2]);
		});
	},
);

scenario(
	"a suspended omp needs the user, and so does a killed one until it is left stopped",
	inBrowser,
	async testEnv => {
		const child = testEnv.spawn(["sleep", "600"]).process;
		writeRecord(testEnv.store, { name: "paused", pid: child.pid });
		writeRecord(testEnv.store, { name: "killed", ...createActivity("working") });
		child.kill("SIGSTOP");
		await withPage((await startDashboard(testEnv)).url, async page => {
			await getCard(page, "paused").getByText("Its omp is suspended").waitFor();
			await getCard(page, "killed").getByText("unfinished. Its conversation was not saved. To start again").waitFor();
			expect(await page.title()).toBe("2 need you · omp-auto-resume");
			expect(await locateResumeIndicators(page).count()).toBe(0);
			await getButton(page, "Leave it stopped").click();
			await waitUntil(async () => (await page.title()).startsWith("1 needs you · 1 cancelled"));
		});
	},
);

scenario(
	"a draft persists across a reload, Back and a restart, and is cleared on delivery",
	inBrowser,
	async testEnv => {
		const { record, server } = writeFinishedRecord(testEnv, "shop");
		const first = await startDashboard(testEnv);
		await withPage(first.url, async page => {
			const textbox = page.getByRole("textbox");
			const readDraftAfter = async step => {
				await step;
				await getButton(getCard(page, "shop"), "Open").click();
				return textbox.inputValue();
			};
			await readDraftAfter();
			await textbox.fill("/compact");
			await page.getByText("goes to the model as plain text").waitFor();
			await textbox.fill("Half a thought");
			expect(await readDraftAfter(page.reload())).toBe("Half a thought");
			await page.goto("about:blank");
			expect(await readDraftAfter(page.goBack())).toBe("Half a thought");

			await first.server.kill("SIGINT");
			await page.getByRole("dialog").getByText("start it again").waitFor();
			await page.keyboard.press("Control+Enter");
			await waitForToast(page, "did not respond");
			const second = await startDashboard(testEnv, first.url.port);
			await page.getByRole("dialog").getByText("no valid token").waitFor();
			expect(await readDraftAfter(page.goto(String(second.url)))).toBe("Half a thought");

			await page.keyboard.press("Control+Enter");
			await page.keyboard.press("Escape");
			await waitForToast(page, "Taken.");
			// A URL with an expired token does not replace the stored token.
			expect(await readDraftAfter(page.goto(String(first.url)))).toBe("");
			expect(await readDraftAfter(page.reload())).toBe("");

			server.close();
			writeRecord(testEnv.store, { ...record, endedBy: "user" });
			await page.getByRole("dialog").getByText("omp has ended").waitFor();
			expect((await second.call(`/api/sessions/${record.id}/messages`)).status).toBe(200);
			const sent = await second.call(`/api/sessions/${record.id}/send`, createPost({ text: "Hello" }));
			expect((await sent.json()).text).toContain("not running");
		});
	},
);

scenario("the timeline shows a wait that a kill ended, in the browser's time zone", inBrowser, async testEnv => {
	const blockedAt = Date.now() - 9 * HOUR;
	const [killedAt, dueAt] = [blockedAt + 1.5 * HOUR, blockedAt + 12 * HOUR];
	const blocked = { code: "blocked", stop: STOP, dueAt, basis: "report" };
	const fields = {
		wait: { stop: STOP, stage: "waiting", dueAt, subagents: 0 },
		log: Array.from({ length: 20 }, (_, n) => ({ at: blockedAt - 20 + n, decision: blocked })),
		spans: [{ from: blockedAt, activity: "waiting" }],
	};
	const windows = [{ id: "5h", label: "Claude 5 Hour", percent: 99.6, spent: false, scope: {} }];
	const meters = [{ provider: "anthropic", id: "a", name: "a", fetchedAt: killedAt, windows }];
	const { record } = writeRecord(testEnv.store, { ...fields, name: "shop", updatedAt: killedAt, meters });
	const timezoneId = "Asia/Kathmandu";
	const getTimePattern = at =>
		`(\\w+ )?${new Date(at).toLocaleTimeString("en-GB", { timeZone: timezoneId, timeStyle: "short" })}`;
	const wait = expect.stringMatching(`^waiting from ${getTimePattern(blockedAt)} to ${getTimePattern(killedAt)}$`);
	const stopped = expect.stringMatching(`^stopped from ${getTimePattern(killedAt)}`);
	const checkPage = async page => {
		await getCard(page, "shop").getByText("cut off").waitFor();
		expect(await getTitles(page, ".bar")).toEqual([wait, stopped]);
		expect(await locateResumeIndicators(page).count()).toBe(0);
		await getButton(page, "Leave it stopped").waitFor();
		await page.getByText("99%").waitFor();
		await page.getByRole("button", { name: "Show more events" }).click();
		await waitUntil(
			async () => (await page.getByText(new RegExp(`Resuming at ${getTimePattern(dueAt)}`)).count()) === 20,
		);

		const spans = [...fields.spans, { from: killedAt, activity: "stopped" }, { from: Date.now(), activity: "waiting" }];
		writeRecord(testEnv.store, { ...fields, id: record.id, name: "shop", spans }, true);
		await page.getByRole("timer").waitFor();
		expect(await getTitles(page, ".bar")).toEqual([wait, stopped, expect.stringMatching(/^waiting/)]);
	};
	await withPage((await startDashboard(testEnv)).url, checkPage, { timezoneId });
});

scenario(
	"on a phone, those of 30 sessions that need the user come first, and names and hours can be read",
	inBrowser,
	async testEnv => {
		for (let n = 0; n < 28; n++) writeFinishedRecord(testEnv, `acme-platform-services-backend-${n}`);
		const error = { kind: "login", provider: "anthropic" };
		writeRecord(testEnv.store, { name: "zebra", ...createActivity("idle", { code: "failed", error }) }, true);
		writeRecord(testEnv.store, { name: "yak" });
		const checkPage = async page => {
			await getCard(page, "zebra").getByText("Log in again").waitFor();
			expect(await page.title()).toBe("2 need you · 28 done · omp-auto-resume");
			await page.getByRole("region", { name: "Report" }).waitFor();
			for (const name of ["yak", "zebra"]) expect((await getCard(page, name).boundingBox()).y).toBeLessThan(650);
			const isClipped = name => name.scrollWidth > name.clientWidth;
			expect(await page.locator(".rows bdi").last().evaluate(isClipped)).toBe(false);
			const hours = await Promise.all(
				(await page.locator(".axis small:visible").all()).map(hour => hour.boundingBox()),
			);
			hours.sort((a, b) => a.x - b.x);
			expect(hours.length).toBeGreaterThan(2);
			for (const [n, hour] of hours.slice(1).entries()) expect(hour.x).toBeGreaterThan(hours[n].x + hours[n].width + 8);
			const rows = page.locator(".rows .track");
			const axis = page.locator(".axis");
			expect((await rows.first().boundingBox()).y - (await axis.boundingBox()).y).toBeLessThan(80);
			await rows.last().scrollIntoViewIfNeeded();
			expect((await axis.boundingBox()).y).toBeGreaterThanOrEqual(0);
			await page.getByRole("button", { name: "Show more sessions" }).click();
			await waitUntil(async () => (await page.getByRole("article").count()) === 30);
		};
		await withPage((await startDashboard(testEnv)).url, checkPage, { viewport: { width: 320, height: 700 } });
	},
);

scenario(
	"through a tunnel, a lost connection shows in an open dialog and recovers, and names are escaped",
	inBrowser,
	async testEnv => {
		const name = `<script>alert(1)</script>${"long".repeat(30)}`;
		const wait = { stop: STOP, stage: "waiting", dueAt: Date.now() + 2 * MINUTE, subagents: 0 };
		const file = writeSessionFile(join(testEnv.home, "s.jsonl"), 5, () => "x".repeat(500));
		writeRecord(testEnv.store, { name, file, wait }, true);
		const { url } = await startDashboard(testEnv);
		const tunnel = startTunnel(url.port);
		const checkPage = async page => {
			await page.getByText("no valid token").waitFor();
			await page.clock.install();
			await page.goto(page.url() + url.search);
			await getButton(getCard(page, name), "Open").click();
			expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
			tunnel.isOpen = false;
			tunnel.dropConnections();
			await page.getByRole("dialog").getByText("Connection lost").waitFor();
			expect(await page.title()).toBe("Not connected · omp-auto-resume");
			await page.clock.runFor(2000);
			const frozen = await page.getByRole("dialog").getByRole("timer").textContent();
			await page.clock.runFor(5000);
			expect(await page.getByRole("dialog").getByRole("timer").textContent()).toBe(frozen);
			await page.keyboard.press("Escape");
			writeRecord(testEnv.store, { name: "meanwhile" });
			tunnel.isOpen = true;
			await getCard(page, "meanwhile").waitFor();
			expect(await page.getByRole("alert").count()).toBe(0);
		};
		const tunnelUrl = `http://127.0.0.1:${tunnel.port}/?token=wrong`;
		await withPage(tunnelUrl, checkPage, { viewport: { width: 360, height: 740 } }).finally(tunnel.close);
	},
);
