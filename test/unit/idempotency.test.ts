import { expect, test, vi } from "vitest";
import { IdempotencyCache } from "../../dashboard/idempotency";

test("a key executes once, whether its result is pending or settled", async () => {
	const cache = new IdempotencyCache();
	const execute = vi.fn(async () => ({ ok: false, text: "Refused." }));
	await Promise.all([cache.executeOnce("a", execute), cache.executeOnce("a", execute)]);
	expect(await cache.executeOnce("a", execute)).toEqual({ ok: false, text: "Refused." });
	expect(execute).toHaveBeenCalledTimes(1);
	for (const key of ["b", undefined, undefined]) await cache.executeOnce(key, execute);
	expect(execute).toHaveBeenCalledTimes(4);
});

test("a key executes again after an exception, or a result that is not final", async () => {
	const cache = new IdempotencyCache(({ ok }) => ok);
	await expect(cache.executeOnce("a", () => Promise.reject(new Error("disk full")))).rejects.toThrow("disk full");
	const texts = [];
	for (const result of [
		{ ok: false, text: "first" },
		{ ok: true, text: "second" },
		{ ok: true, text: "third" },
	]) {
		texts.push((await cache.executeOnce("a", async () => result)).text);
	}
	expect(texts).toEqual(["first", "second", "second"]);
});
