import { existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import { expect } from "vitest";
import { HOUR } from "../../time";
import { getButton, getCard, openTab, PHONE, startDashboard, waitForHeadline, withPage } from "../support/dashboard";
import { startTlsProxy } from "../support/dashboard-proxies";
import { createActivity, writeRecord } from "../support/fixtures";
import { scenario } from "../support/scenario";
import { CHROMIUM, TMUX } from "../support/tools";
import { STEP_TIMEOUT_MS, waitUntil } from "../support/wait";

const ORIGIN = "https://dash.example.test";

scenario(
	"through a TLS proxy, a push leads to the card of a killed session and one tap continues it, after a restart of dash",
	{ needs: [CHROMIUM, TMUX] },
	async (testEnv, api) => {
		const proxy = startTlsProxy();
		const first = await startDashboard(testEnv, "0", "--url", proxy.origin);
		proxy.upstreamPort = first.url.port;
		const [publicUrl] = await waitUntil(() => first.server.stdout.match(/^https\S+(?=\n)/m));
		const checkPage = async page => {
			await page.getByText("No sessions yet").waitFor();
			await first.server.kill("SIGTERM");
			await page.getByText("Connection lost").waitFor();
			await page.close();

			const { omp, reset } = await testEnv.startBlockedSession(HOUR);
			const push = await waitUntil(() => api.pushes[0]);
			const [{ id }] = await testEnv.listSessions();
			expect(push.headers.click).toBe(`${proxy.origin}/#session=${id}`);
			expect(JSON.stringify(push)).not.toContain(first.token);
			await omp.kill();
			testEnv.advanceClockTo(reset + HOUR);
			// These sort ahead of it, and fill the first page of cards.
			for (let index = 0; index < 25; index++) {
				writeRecord(testEnv.store, { name: `a-${index}`, ...createActivity("working") });
			}
			await startDashboard(testEnv, first.url.port, "--url", proxy.origin);

			proxy.rewritesHost = true;
			const tab = await openTab(page.context(), push.headers.click);
			const card = getCard(tab, "project");
			const button = getButton(card, "Continue");
			const { y, height } = await button.boundingBox();
			expect(y).toBeGreaterThan(0);
			expect(y + height).toBeLessThan(PHONE.viewport.height);
			expect(await card.getAttribute("aria-current")).toBe("true");
			await button.tap();
			await card.getByText("DONE").waitFor();
			expect(api.succeeded).toHaveLength(1);

			// The link alone gives no access.
			const otherContext = await page.context().browser().newContext({ ignoreHTTPSErrors: true });
			const otherTab = await openTab(otherContext, push.headers.click);
			await otherTab.getByText("no valid token").waitFor({ timeout: STEP_TIMEOUT_MS });
			expect(await otherTab.getByRole("article").count()).toBe(0);
		};
		await withPage(publicUrl, checkPage, { ...PHONE, ignoreHTTPSErrors: true }).finally(proxy.close);
	},
);

scenario("--url accepts only that https origin, and keeps its token until --new-token", async testEnv => {
	for (const url of ["http://dash.example.test", `${ORIGIN}/omp`, "https://me:secret@dash.example.test", "dash"]) {
		const { code, stderr } = await testEnv.runCli("dash", "--url", url);
		expect([code, stderr]).toEqual([2, expect.stringContaining("--url must be an https origin")]);
		expect(stderr).not.toContain("secret");
	}
	const first = await startDashboard(testEnv, "0", "--url", "https://Dash.Example.test:443/");
	const getStatus = async headers => (await first.call("/api/sessions", { headers })).status;
	const host = "dash.example.test";
	expect(await getStatus({ host, origin: ORIGIN })).toBe(200);
	expect(await getStatus({ host, origin: ORIGIN, authorization: "" })).toBe(401);
	expect(await getStatus({ host, origin: `http://${host}` })).toBe(403);
	expect(await getStatus({ host: `${host}:8443` })).toBe(403);
	expect(statSync(`${testEnv.store}/dashboard/token.json`).mode & 0o777).toBe(0o600);
	expect(await testEnv.runCli("dash", "--new-token")).toMatchObject({
		code: 1,
		stderr: expect.stringContaining("Stop it"),
	});
	await first.server.kill();

	const restart = async (...args) => {
		const { server, token } = await startDashboard(testEnv, "0", ...args);
		await server.kill("SIGTERM");
		return [token === first.token, existsSync(`${testEnv.store}/dashboard/link.json`)];
	};
	expect(await restart()).toEqual([false, false]);
	expect(await restart("--url", ORIGIN)).toEqual([true, true]);
	expect(await restart("--url", ORIGIN, "--new-token")).toEqual([false, true]);
	expect(await restart("--url", ORIGIN)).toEqual([false, true]);
});

scenario(
	"a second dash gives the URL of the first, through a private file that a Snap can read",
	{ needs: [CHROMIUM, process.platform === "linux"] },
	async testEnv => {
		const { url } = await startDashboard(testEnv);
		const BROWSER = testEnv.writeExecutable("browser", 'printf %s "$*" > "$HOME/browser-args"');
		// xdg-open prefers the handler for the file's type, and falls back to BROWSER where xdg-mime is missing.
		testEnv.write(".local/share/applications/test.desktop", `[Desktop Entry]\nType=Application\nExec=${BROWSER} %f\n`);
		testEnv.write(".config/mimeapps.list", "[Default Applications]\ntext/html=test.desktop\n");
		const env = { WAYLAND_DISPLAY: `${testEnv.home}/no-display`, BROWSER };
		const second = await testEnv.startCli(["dash"], { env }).done;
		expect(second).toMatchObject({ code: 0, stdout: `${url}\n`, stderr: expect.stringContaining("already running") });

		const path = await waitUntil(() => testEnv.read("browser-args"));
		expect(dirname(path)).toBe(testEnv.home);
		expect(path).toMatch(/\/\w[\w-]+\.html$/);
		expect(statSync(path).mode & 0o777).toBe(0o600);
		await withPage(pathToFileURL(path), page => waitForHeadline(page, "No sessions"));
		expect(existsSync(path)).toBe(false);

		const port = new URL(testEnv.api.ntfyUrl).port;
		const portInUse = await testEnv.runCli("dash", "--port", port, "--no-browser");
		expect(portInUse).toMatchObject({ code: 1, stderr: expect.stringContaining(`Port ${port} is in use`) });
	},
);
