import { expect, onTestFinished, test, vi } from "vitest";
import { createNotification } from "../../notify/notification";
import { PushQueue } from "../../notify/push-queue";
import { DAY, MINUTE, SECOND } from "../../time";
import { START_TIME } from "./helpers";

/** Creates a `PushQueue` and a mock ntfy server that responds with `status`. */
function createFixture(status) {
	vi.useFakeTimers({ toFake: ["Date"], now: START_TIME });
	const server = Bun.serve({
		hostname: "127.0.0.1",
		port: 0,
		async fetch(request) {
			fixture.clickHeaders.push(request.headers.get("click"));
			fixture.bodies.push(await request.text());
			return new Response("", { status: fixture.status });
		},
	});
	onTestFinished(() => {
		vi.useRealTimers();
		return server.stop(true);
	});
	const queue = new PushQueue((error, willRetry) => fixture.failures.push([error.message, willRetry]));
	const fixture = {
		status,
		queue,
		topicUrl: `${server.url}secret-topic`,
		bodies: [],
		clickHeaders: [],
		failures: [],
		sendTexts(...texts) {
			for (const text of texts) queue.enqueue(fixture.topicUrl, createNotification("blocked", text));
			return queue.sendDue();
		},
		advanceClock(ms) {
			vi.setSystemTime(Date.now() + ms);
			return queue.sendDue();
		},
	};
	return fixture;
}

test("a failed push is retried before later ones, and its failure is reported once", async () => {
	const fixture = createFixture(503);
	await fixture.sendTexts("blocked", "resumed");
	await fixture.advanceClock(2 * SECOND - 1);
	expect(fixture.bodies).toEqual(["blocked"]);
	await fixture.advanceClock(1);
	fixture.status = 200;
	await fixture.advanceClock(4 * SECOND);
	expect(fixture.bodies).toEqual(["blocked", "blocked", "blocked", "resumed"]);
	expect(fixture.failures).toEqual([["the ntfy server returned HTTP 503", true]]);
	expect(fixture.queue.isEmpty).toBe(true);
});

test("a rejected push is dropped, and does not block later ones", async () => {
	const fixture = createFixture(403);
	await fixture.sendTexts("blocked", "resumed");
	expect(fixture.bodies).toEqual(["blocked", "resumed"]);
	expect(fixture.failures.map(([, willRetry]) => willRetry)).toEqual([false, false]);
	expect(fixture.queue.isEmpty).toBe(true);
});

test("attempts are at most two minutes apart, and stop after a day", async () => {
	const fixture = createFixture(429);
	await fixture.sendTexts("blocked");
	for (let attempt = 0; attempt < 10; attempt++) await fixture.advanceClock(2 * MINUTE);
	expect(fixture.bodies).toHaveLength(11);
	await fixture.advanceClock(DAY);
	expect(fixture.queue.isEmpty).toBe(true);
});

test("sendAll ignores the backoff", async () => {
	const fixture = createFixture(503);
	await fixture.sendTexts("blocked");
	fixture.status = 200;
	await fixture.queue.sendAll();
	expect(fixture.bodies).toEqual(["blocked", "blocked"]);
});

test("clickUrl is sent as the Click header, percent-encoded", async () => {
	const fixture = createFixture(200);
	const message = { ...createNotification("asking", "text"), clickUrl: "https://dash.test/#session=é" };
	fixture.queue.enqueue(fixture.topicUrl, message);
	await fixture.sendTexts("no link");
	expect(fixture.clickHeaders).toEqual(["https://dash.test/#session=%C3%A9", null]);
});
