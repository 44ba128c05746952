// Tool approvals, plan reviews and questions, answered from the companion command and the dashboard.

import { join } from "node:path";
import { expect } from "vitest";
import { getButton, getCard, PHONE, startDashboard, waitForToast, withPage } from "../support/dashboard";
import { ROOT, TASK } from "../support/environment";
import { createBashCall } from "../support/launching";
import { Rpc } from "../support/process";
import { scenario } from "../support/scenario";
import { CHROMIUM, TMUX } from "../support/tools";
import { waitUntil } from "../support/wait";

const ALWAYS_ASK = ["--approval-mode", "always-ask"];

const createWriteCall = (path, content) => ({ tool: "write", input: { path, content } });

/** Returns the id of the oldest open approval, once that is not `previousId`. */
async function waitForApproval(testEnv, previousId) {
	const isNew = ({ outcome }) => outcome?.approvalId && outcome.approvalId !== previousId;
	return (await testEnv.waitForSession(isNew)).outcome.approvalId;
}

const waitForFinish = testEnv => testEnv.waitForSession(({ outcome }) => outcome?.kind === "finished");
const countOccurrences = (text, part) => text.split(part).length - 1;

scenario("no message answers an approval, and an answer applies to one id", { needs: [TMUX] }, async (testEnv, api) => {
	const longCommand = `echo ${"x".repeat(5000)} >/dev/null\necho 1 > first # \x1b[2K\u202eEND`;
	const firstResponse = Promise.withResolvers();
	const responses = [firstResponse.promise, [createBashCall("echo 3 > third")]];
	api.reply = () => responses.shift() ?? ["DONE"];
	const tui = await testEnv.startTui({ args: ALWAYS_ASK });
	await tui.submit(TASK);
	await waitUntil(() => responses.length === 1);
	expect((await testEnv.runCli("send", "project", "EARLY-MESSAGE")).stdout).toContain("Queued");
	firstResponse.resolve([createBashCall(longCommand), createWriteCall("second", "2")]);
	const firstId = await waitForApproval(testEnv);
	expect((await testEnv.runCli("send", "project", "HELD-MESSAGE")).stdout).toContain("Held until the open approval");
	expect((await testEnv.runCli("status")).stdout).toMatch(/Tool: bash.*omp-auto-resume approve project.*Queued: HELD/s);

	const approval = await testEnv.runCli("approve", "project", "--id", firstId);
	expect(approval.stdout).toContain(`│ echo ${"x".repeat(5000)} >/dev/null\n│ echo 1 > first # \\x1b[2K\\u202eEND`);
	expect(approval.stdout).toContain("project: Approved.");
	const secondId = await waitForApproval(testEnv, firstId);
	expect(await testEnv.runCli("approve", "project", "--id", firstId)).toMatchObject({ code: 1, stdout: "" });
	expect((await testEnv.runCli("deny", "project", "--reason", "NOT-THAT-FILE")).stdout).toMatch(/Tool: write.*Denied/s);

	await waitForApproval(testEnv, secondId);
	const terminal = testEnv.startTerminal([...testEnv.bun, join(ROOT, "cli/main.ts"), "approve", "project"]);
	await terminal.waitForText(/echo 3 > third.*Approve this call\?/s);
	expect(testEnv.read("project/third")).toBe("");
	terminal.press("y");
	await waitForFinish(testEnv);
	expect(["first", "second", "third"].map(name => testEnv.read(`project/${name}`))).toEqual(["1\n", "", "3\n"]);
	const { body } = api.succeeded.at(-1);
	for (const text of ["EARLY-MESSAGE", "HELD-MESSAGE", "NOT-THAT-FILE"]) expect(countOccurrences(body, text)).toBe(1);
	const { stdout: log } = await testEnv.runCli("log");
	expect(log.match(/You \w+ a tool call/g)).toEqual(
		["approved", "denied", "approved"].map(verb => `You ${verb} a tool call`),
	);
	expect(log).not.toContain("A dialog needs");
});

scenario(
	"a plan is approved only as it was shown, and keeps the approval mode",
	{ needs: [TMUX] },
	async (testEnv, api) => {
		const responses = [
			[createWriteCall("local://rename-plan.md", "# Rename\nFIRST-DRAFT")],
			[createBashCall("propose rename")],
		];
		api.reply = () => responses.shift() ?? ["DONE"];
		const tui = await testEnv.startTui({ args: ["--approval-mode", "write"] });
		await tui.submit(`/plan ${TASK}`);
		const firstId = await waitForApproval(testEnv);
		expect((await testEnv.runCli("approve", "project", "--dry-run")).stdout).toMatch(/Plan: .*FIRST-DRAFT/s);
		responses.push([createBashCall("propose rename")]);
		expect((await testEnv.runCli("deny", "project", "--reason", "TOO-VAGUE")).code).toBe(0);
		const secondId = await waitForApproval(testEnv, firstId);
		expect(api.succeeded.at(-1).body).toContain("TOO-VAGUE");

		expect((await testEnv.runCli("send", "project", "HELD-MESSAGE")).stdout).toContain(
			"Held until the open plan review",
		);
		const [planPath] = new Bun.Glob(".omp/**/rename-plan.md").scanSync({ cwd: testEnv.home, dot: true });
		testEnv.write(planPath, "# Rename\nSECOND-DRAFT");
		expect((await testEnv.runCli("approve", "project", "--id", secondId)).stderr).toContain("closed or changed");
		responses.push([createBashCall("echo ran > marker")]);
		expect((await testEnv.runCli("approve", "project")).stdout).toMatch(/SECOND-DRAFT.*Approved/s);
		await testEnv.waitForSession(({ outcome }) => outcome?.text.includes("echo ran"));
		expect(testEnv.read("project/marker")).toBe("");
		await testEnv.runCli("approve", "project");
		await waitForFinish(testEnv);
		const { body } = api.succeeded.at(-1);
		expect(body).toMatch(/SECOND-DRAFT.*HELD-MESSAGE/s);
		expect(countOccurrences(body, "HELD-MESSAGE")).toBe(1);
		expect((await testEnv.runCli("log")).stdout).toMatch(/You denied a plan.*You approved a plan/s);
	},
);

const QUESTION_HTML = `<form><p>Keep Map&lt;K, V&gt; &amp; its tests?</p><pre>if (a &lt; b) {
  run("&lt;img src=x&gt;");
}</pre><fieldset><legend>Which store?</legend>
<label><input type="radio" name="store" value="sqlite" checked> SQLite</label>
<label><input type="radio" name="store" value="redis"> Redis</label></fieldset></form>`;

scenario(
	"at phone width, the page alone approves a call and answers a question",
	{ needs: [CHROMIUM] },
	async (testEnv, api) => {
		const command = 'echo "<img src=x>" > marker\n# Applies every pending migration to the staging database, in order';
		const responses = [[createBashCall(command)], [{ tool: "ask", input: { html: QUESTION_HTML } }]];
		api.reply = () => responses.shift() ?? ["DONE"];
		testEnv.spawn([...testEnv.omp, "--mode", "rpc-ui", ...ALWAYS_ASK], { stdin: "pipe" }, Rpc).prompt(TASK);
		const { url, call } = await startDashboard(testEnv);
		const checkPage = async page => {
			const card = getCard(page, "project");
			const button = getButton(card, "Approve");
			await button.waitFor();
			expect(await card.locator("pre").allTextContents()).toContain(command);
			const { x, y, width, height } = await button.boundingBox();
			expect(x + width).toBeLessThan(PHONE.viewport.width);
			expect(y + height).toBeLessThan(PHONE.viewport.height);
			const [{ id }] = await testEnv.listSessions();
			const postApproval = body => call(`/api/sessions/${id}/approve`, { method: "POST", body: JSON.stringify(body) });
			expect((await postApproval({})).status).toBe(400);
			expect((await postApproval({ approvalId: "another" })).status).toBe(409);
			await button.tap();
			await waitForToast(page, "Approved.");

			await card.getByRole("heading", { name: "Which store?" }).waitFor();
			expect(testEnv.read("project/marker")).toBe("<img src=x>\n");
			expect(await card.locator("pre").textContent()).toBe('if (a < b) {\n  run("<img src=x>");\n}');
			expect(await card.locator(".open-dialogs li").allTextContents()).toEqual(["SQLite (default)", "Redis"]);
			expect(await card.locator("img").count()).toBe(0);
			expect((await testEnv.runCli("status")).stdout).toMatch(
				/Keep Map<K, V> & its tests\?\n +│ if \(a < b\) \{\n.*\(\*\) SQLite \(default\)\n +\( \) Redis\n.*becomes your answer/s,
			);
			await getButton(card, "Open").tap();
			await page.getByRole("log").getByText("Keep Map<K, V> & its tests?").waitFor();
			await page.getByLabel("Message", { exact: true }).fill("USE-REDIS");
			await getButton(page, "Send").tap();
			await waitForToast(page, "closes the question");
			await waitForFinish(testEnv);
			expect(api.succeeded.at(-1).body).toContain("USE-REDIS");
		};
		await withPage(url, checkPage, PHONE);
	},
);

scenario("a held message survives a kill, and a restricted folder's approval is left to omp", async (testEnv, api) => {
	const config = JSON.parse(testEnv.read(".omp/agent/config.yml"));
	testEnv.write(".omp/agent/config.yml", { ...config, tools: { restrictedFolders: [join(testEnv.cwd, "vault")] } });
	const responses = [[createWriteCall("vault/key", "1")]];
	api.reply = () => responses.shift() ?? ["DONE"];
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await waitForApproval(testEnv);
	expect(await testEnv.runCli("approve", "project")).toMatchObject({
		code: 1,
		stderr: expect.stringContaining("only in omp itself"),
	});
	await testEnv.runCli("send", "project", "HELD-MESSAGE");
	const [{ id }] = await testEnv.listSessions();
	await omp.kill();
	(await testEnv.startRpc("--resume", id)).prompt("Go on");
	await waitUntil(() => api.succeeded.at(-1).body.includes("HELD-MESSAGE"));
	expect(testEnv.read("project/vault/key")).toBe("");
});

scenario("a subagent's approval, which omp refuses at once, is logged and holds nothing", async (testEnv, api) => {
	const config = JSON.parse(testEnv.read(".omp/agent/config.yml"));
	testEnv.write(".omp/agent/config.yml", { ...config, tools: { approval: { bash: "prompt" } } });
	testEnv.write(".omp/agent/agents/runner.md", "---\nname: runner\ndescription: Runs\nblocking: true\n---\nRun.\n");
	const tasks = [{ agent: "runner", task: "Run the script.", solutionSpace: "narrow" }];
	const responses = [[{ tool: "task", input: { context: "none", tasks } }], [createBashCall("echo ran > marker")]];
	api.reply = () => responses.shift() ?? ["DONE"];
	(await testEnv.startRpc()).prompt(TASK);
	await waitForFinish(testEnv);
	expect((await testEnv.runCli("log")).stdout).toMatch(/A tool call was not approved in omp.*echo ran/);
	expect(testEnv.read("project/marker")).toBe("");
	expect((await testEnv.runCli("send", "project", "Thanks")).stdout).toContain("Sent");
});
