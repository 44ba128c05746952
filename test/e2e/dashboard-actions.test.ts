import { expect } from "vitest";
import { HOUR } from "../../time";
import {
	getButton,
	getCard,
	openTab,
	startDashboard,
	waitForHeadline,
	waitForToast,
	withPage,
} from "../support/dashboard";
import { startTunnel } from "../support/dashboard-proxies";
import { TASK } from "../support/environment";
import { writeRecord } from "../support/fixtures";
import { CONFIG, getStates, waitForStates } from "../support/launching";
import { scenario } from "../support/scenario";
import { CHROMIUM, TMUX } from "../support/tools";
import { waitForTicks, waitUntil } from "../support/wait";
import { createHttpError } from "../support/wire";

const countOccurrences = (text, part) => text.split(part).length - 1;

async function submitMessage(page, text) {
	await getButton(getCard(page, "project"), "Open").click();
	await page.getByRole("textbox").fill(text);
	await getButton(page, "Send").click();
}

scenario(
	"a message arrives once if the connection drops, and stays a draft until its delivery is confirmed",
	{ needs: [CHROMIUM] },
	async (testEnv, api) => {
		const omp = await testEnv.startRpc();
		const first = await startDashboard(testEnv);
		const tunnel = startTunnel(first.url.port);
		const tunnelUrl = `http://127.0.0.1:${tunnel.port}/`;
		const waitForEmptyDraft = page => waitUntil(async () => (await page.getByRole("textbox").inputValue()) === "");
		const pendingReplies = [];
		const holdReplies = () => {
			api.reply = () => new Promise(respond => pendingReplies.push(respond));
		};
		const releaseReply = () => {
			api.reply = () => ["DONE"];
			pendingReplies.shift()(["DONE"]);
		};
		const checkPage = async page => {
			const context = page.context();
			// The connection drops while the session has the message, and the server has no result yet.
			holdReplies();
			await submitMessage(page, "MESSAGE-ONE");
			await waitUntil(() => pendingReplies.length > 0);
			const retry = page.waitForResponse(response => response.url().endsWith("/send"));
			tunnel.dropConnections();
			releaseReply();
			await retry;
			await waitForEmptyDraft(page);
			await page.keyboard.press("Escape");

			// The request never reaches the server, and the tab is closed.
			tunnel.shouldHold = data => data.startsWith("POST");
			await submitMessage(page, "MESSAGE-TWO");
			await waitUntil(() => tunnel.heldData.length > 0);
			await page.close();
			tunnel.shouldHold = () => false;
			const secondTab = await openTab(context, tunnelUrl);
			await getButton(getCard(secondTab, "project"), "Open").click();
			await secondTab.getByText("Its delivery was not confirmed").waitFor();
			expect(await secondTab.getByRole("textbox").inputValue()).toBe("MESSAGE-TWO");

			// This time it reaches the session, but the server dies before it can confirm that.
			holdReplies();
			await getButton(secondTab, "Send").click();
			await waitUntil(() => pendingReplies.length > 0);
			await first.server.kill();
			await secondTab.close();
			releaseReply();
			const second = await startDashboard(testEnv, first.url.port);
			const thirdTab = await openTab(context, tunnelUrl + second.url.search);
			await getButton(getCard(thirdTab, "project"), "Open").click();
			expect(await thirdTab.getByRole("textbox").inputValue()).toBe("MESSAGE-TWO");
			await getButton(thirdTab, "Send").click();
			await waitForEmptyDraft(thirdTab);
		};
		await withPage(tunnelUrl + first.url.search, checkPage).finally(tunnel.close);
		await waitForTicks();
		await omp.waitForIdle();
		const { body } = api.succeeded.at(-1);
		expect([countOccurrences(body, "MESSAGE-ONE"), countOccurrences(body, "MESSAGE-TWO")]).toEqual([1, 1]);
	},
);

scenario(
	"a second click does not hit the card that has moved under the pointer",
	{ needs: [CHROMIUM] },
	async testEnv => {
		for (const name of ["api", "web"]) writeRecord(testEnv.store, { name });
		const checkPage = async page => {
			// With its timers stopped, the page sees no time pass between the two clicks, however slow the machine is.
			await page.clock.pauseAt(Date.now() + HOUR);
			// The report never arrives, so that only the cards move.
			await page.route("**/api/report?*", () => {});
			await page.goto(String((await startDashboard(testEnv)).url));
			const button = getButton(getCard(page, "api"), "Leave it stopped");
			const { x, y, width, height } = await button.boundingBox();
			const point = [x + width / 2, y + height / 2];
			let cancelCount = 0;
			page.on("request", request => request.url().endsWith("/cancel") && cancelCount++);
			await page.mouse.click(...point);
			await waitForHeadline(page, "1 needs you · 1 cancelled");
			const getTarget = ([x, y]) => document.elementFromPoint(x, y).closest("button")?.closest("article").ariaLabel;
			expect(await page.evaluate(getTarget, point)).toBe("web");
			await page.mouse.click(...point);
			await page.clock.resume();
			await waitUntil(() => getButton(getCard(page, "web"), "Leave it stopped").isEnabled());
			expect([cancelCount, await getStates(testEnv)]).toEqual([1, "web stopped"]);

			await page.mouse.click(...point);
			await waitForHeadline(page, "2 cancelled");
		};
		// Narrow enough for one column, and wide enough that the headline does not wrap and shift the cards.
		await withPage("about:blank", checkPage, { viewport: { width: 680, height: 900 } });
	},
);

scenario(
	"Launch leaves stopped work alone and sends a prompt only on request, and Stop does not need the user",
	{ needs: [CHROMIUM, TMUX], settings: { RESTART_ON_CRASH: "off" } },
	async (testEnv, api) => {
		testEnv.write("code/shop/.git/HEAD", "");
		testEnv.write(CONFIG, { version: 1, folders: ["~/code"], repositories: [{ path: "~/code/shop", prompt: TASK }] });
		await withPage((await startDashboard(testEnv)).url, async page => {
			await getButton(page, "Launch…").click();
			await getButton(page, "Launch shop").click();
			await waitForToast(page, /shop: started/);
			expect(await getStates(testEnv)).toBe("shop idle");
			expect(api.requests).toHaveLength(0);

			api.limit(HOUR);
			await page.getByText("Already running here: shop").waitFor();
			await page.getByRole("checkbox", { name: `Also send its configured prompt: ${TASK}` }).check();
			await getButton(page, "Launch shop").click();
			await getButton(page, "Launch another anyway").click();
			await waitForToast(page, /shop-2: started/);
			await page.keyboard.press("Escape");
			const waitingCard = getCard(page, "shop-2");
			await waitingCard.getByRole("timer").waitFor();
			await getButton(waitingCard, "Stop").click();
			await getButton(page, "Stop session").click();
			await waitForHeadline(page, "1 stopped · 1 idle");
			expect((await testEnv.runCli("status")).stdout).toMatch(/^Nothing needs you, 1 stopped, 1 idle/);

			api.lift();
			await getButton(page, "Launch…").click();
			await page.getByText("leaves this stopped: shop-2").waitFor();
			await getButton(page, "Launch shop").click();
			await getButton(page, "Launch another anyway").click();
			await waitForStates(testEnv, "shop idle, shop-2 stopped, shop-3 idle");
			expect(api.succeeded).toHaveLength(0);
			await page.keyboard.press("Escape");
			await getButton(waitingCard, "Continue").click();
			await waitingCard.getByText("DONE").waitFor();
			expect(api.succeeded).toHaveLength(1);
		});
	},
);

scenario(
	"a failed omp -p can be dismissed, reopened and retried from its card",
	{ needs: [CHROMIUM, TMUX] },
	async (testEnv, api) => {
		const { intercept } = api;
		api.intercept = () => createHttpError(400, "unexpected role");
		for (const name of ["api", "docs", "web"]) {
			const cwd = testEnv.write(`${name}/README`, "").replace("/README", "");
			await testEnv.spawn([...testEnv.omp, "-p", `TASK-${name}`], { cwd }).done;
		}
		api.intercept = intercept;
		await withPage((await startDashboard(testEnv)).url, async page => {
			await waitForHeadline(page, "3 need you");
			await getButton(getCard(page, "docs"), "Dismiss").click();
			await waitForHeadline(page, "2 need you · 1 dismissed");
			expect((await testEnv.runCli("status")).stdout).toMatch(/^2 need you, 1 dismissed/);

			await getButton(getCard(page, "api"), "Retry").click();
			await getCard(page, "api").getByText("DONE").waitFor();

			await getButton(getCard(page, "web"), "Reopen").click();
			await waitForToast(page, "No work was started");
			await getButton(getCard(page, "web"), "Copy attach").waitFor();
			expect(api.succeeded).toHaveLength(1);
			await getButton(getCard(page, "web"), "Retry").click();
			await waitForHeadline(page, "2 done · 1 dismissed");
			expect(api.succeeded.map(({ body }) => body.match(/TASK-\w+/)[0])).toEqual(["TASK-api", "TASK-web"]);
		});
	},
);

scenario("eight tabs load and get updates, and each can act", { needs: [CHROMIUM] }, async testEnv => {
	const names = Array.from({ length: 8 }, (_, index) => `repo-${index}`);
	for (const name of names) writeRecord(testEnv.store, { name });
	const { url } = await startDashboard(testEnv);
	await withPage(url, async page => {
		await waitForHeadline(page, "8 need you");
		const tabs = [page];
		// A new tab has no token in its URL.
		while (tabs.length < names.length) tabs.push(await openTab(page.context(), url.origin));
		for (const [index, tab] of tabs.entries()) await getButton(getCard(tab, names[index]), "Leave it stopped").click();
		for (const tab of tabs) await waitForHeadline(tab, "8 cancelled");
	});
});
