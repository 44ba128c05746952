// Starts the dashboard's server in a test environment, and opens its page in Chromium.

import { chromium } from "playwright-core";
import { CHROMIUM } from "./tools";
import { STEP_TIMEOUT_MS, waitUntil } from "./wait";

/** The browser resolves this name to loopback, and no other. */
export const PROXY_HOST = "dash.example.test";
export const PHONE = { viewport: { width: 390, height: 780 }, hasTouch: true, isMobile: true };

export async function startDashboard(testEnv, port = "0", ...args) {
	const server = testEnv.startCli(["dash", "--port", port, "--no-browser", ...args]);
	const url = new URL((await waitUntil(() => server.stdout.match(/^http\S+\n/)))[0]);
	const token = url.searchParams.get("token");
	const call = (path, init = {}) =>
		fetch(new URL(path, url), { ...init, headers: { authorization: `Bearer ${token}`, ...init.headers } });
	return { server, url, token, call };
}

export const getButton = (scope, name) => scope.getByRole("button", { name, exact: true });
export const getCard = (page, name) => page.getByRole("article", { name, exact: true });
/** Waits for a toast that contains `text`. */
export const waitForToast = (page, text) => page.getByRole("status").getByText(text).waitFor();

export const waitForHeadline = (page, headline) =>
	waitUntil(async () => (await page.title()) === `${headline} · omp-auto-resume`);

export async function openTab(context, url) {
	const page = await context.newPage();
	await page.goto(String(url));
	return page;
}

/** Runs `use` on the page. Any error or refused load in the page fails it. */
export async function withPage(url, use, options = {}) {
	const resolverRules = `MAP ${PROXY_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`;
	const args = ["--disable-background-networking", `--host-resolver-rules=${resolverRules}`];
	const browser = await chromium.launch({ executablePath: CHROMIUM, args });
	try {
		const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"], ...options });
		const errors = [];
		context.on("weberror", webError => errors.push(webError.error()));
		context.on(
			"console",
			message => /Content Security Policy|TrustedHTML/.test(message.text()) && errors.push(message.text()),
		);
		context.setDefaultTimeout(STEP_TIMEOUT_MS);
		const result = await use(await openTab(context, url));
		if (errors.length > 0) throw new Error(errors.join("\n"));
		return result;
	} finally {
		await browser.close();
	}
}
