import { expect } from "vitest";
import { configureGitRepositories, listTasks, parseTaskRequest, waitForTaskStates } from "../support/backlog";
import { getButton, PHONE, startDashboard, waitForToast, withPage } from "../support/dashboard";
import { createBashCall } from "../support/launching";
import { scenario } from "../support/scenario";
import { CHROMIUM, TMUX } from "../support/tools";
import { createHttpError } from "../support/wire";

const TITLES = ["Fix the rounding", "Rebuild the index", "Drop the <b>cache</b>"];
const LONG_ANSWER = `${"I changed the parser. ".repeat(40)}THREE TESTS STILL FAIL`;

const getRow = (page, id) => page.getByRole("listitem", { name: `Task ${id}`, exact: true });

async function expandRow(page, id) {
	await getRow(page, id).locator("summary").click();
	return getRow(page, id);
}

scenario(
	"on a phone, tasks are added, reordered, removed, started, reviewed and retried",
	{ needs: [CHROMIUM, TMUX] },
	async (testEnv, api) => {
		configureGitRepositories(testEnv, { billing: { check: "true" } });
		let isBadRequest = true;
		api.reply = request => {
			const { titles, toolCallCount } = parseTaskRequest(request, TITLES);
			if (titles[0] === TITLES[1]) return isBadRequest ? createHttpError(400, "unexpected role") : ["It is current."];
			return toolCallCount === 0 ? [createBashCall("echo '<img src=x>' > readme.txt")] : [LONG_ANSWER];
		};
		const { url } = await startDashboard(testEnv);
		const usePage = async page => {
			await getButton(page, "Add task…").click();
			await page.getByLabel("This is a Markdown list").check();
			await page.getByRole("textbox", { name: "Task" }).fill("No list here");
			await getButton(page, "Add").click();
			await waitForToast(page, "The list has no open item");
			expect(await listTasks(testEnv)).toEqual([]);
			await page.getByRole("textbox", { name: "Task" }).fill(TITLES.map(title => `- [ ] ${title}\n`).join(""));
			await getButton(page, "Add").click();
			await waitForToast(page, "Added tasks 1 to 3.");

			await getRow(page, 3).getByText(TITLES[2]).waitFor();
			await getButton(await expandRow(page, 3), "Remove").click();
			await getButton(page, "Remove task").click();
			await getRow(page, 3).waitFor({ state: "detached" });
			await getButton(await expandRow(page, 2), "Run next").click();
			await waitForToast(page, "It is first");
			expect((await listTasks(testEnv)).map(({ id }) => id)).toEqual([2, 1]);

			await getButton(page, "Start billing").click();
			await page.getByRole("heading", { name: /^Since .*: 1 done, 1 failed\./ }).waitFor();
			expect(await getRow(page, 1).innerText()).toMatch(
				/task\/1-fix-the-rounding · 1 file \+1 -1 · check passed.*done/s,
			);
			expect(await getRow(page, 1).innerText()).toContain("THREE TESTS STILL FAIL");
			const row = await expandRow(page, 1);
			expect(await row.locator(".diff").innerText()).toContain("-one\n+<img src=x>");
			await row.getByText(/git .* merge task\/1-fix-the-rounding/).waitFor();
			expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);

			isBadRequest = false;
			await getRow(page, 2).getByText("HTTP 400: unexpected role").waitFor();
			await getButton(getRow(page, 2), "Retry task").click();
			await waitForToast(page, "Queued again: task 2.");
			await testEnv.runCli("up");
			await waitForTaskStates(testEnv, { 2: "done" });
			await getRow(page, 2).getByText("Take a look: it changed nothing.").waitFor();
		};
		await withPage(url, usePage, PHONE);
	},
);
