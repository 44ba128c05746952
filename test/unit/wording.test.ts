import { expect, test } from "vitest";
import { getEventTraits } from "../../episode/event-traits";
import { formatEvent, stripPrivateText } from "../../presentation/wording";
import { logEventSchema } from "../../store/log-entry";
import { START_TIME } from "./helpers";

const PRIVATE = "the user's own business";
const PUBLIC_FIELDS = ["label", "provider", "otherModel"];

/** Every value that a schema allows, with private words in each text that is not known to be public. */
function generateSamples(schema, name = "") {
	if (schema.type === "literal") return [schema.literal];
	if (schema.type === "picklist") return schema.options;
	if (schema.type === "variant") return schema.options.flatMap(option => generateSamples(option));
	if (schema.type === "optional") return [undefined, ...generateSamples(schema.wrapped, name)];
	if (schema.type === "array") return [generateSamples(schema.item, name)];
	if (schema.type === "string") return [PUBLIC_FIELDS.includes(name) ? name : PRIVATE];
	if (schema.type === "boolean") return [true, false];
	if (schema.type === "number") return [name.endsWith("At") ? START_TIME : 2];
	let samples = [{}];
	for (const [key, entry] of Object.entries(schema.entries)) {
		samples = samples.flatMap(sample => generateSamples(entry, key).map(value => ({ ...sample, [key]: value })));
	}
	return samples;
}

const EVENTS = generateSamples(logEventSchema);

test("every log event that can be stored has a text, with no value missing", () => {
	const texts = EVENTS.map(decision => formatEvent(decision, START_TIME));
	expect(texts.length).toBeGreaterThan(100);
	expect(texts.filter(text => !text || /undefined|NaN|Invalid|\[object/.test(text))).toEqual([]);
});

test("what is pushed holds nothing that the user, the model or the provider wrote, and no account", () => {
	// A line from version 1 is only ever read back, and never announced anew.
	const announced = EVENTS.filter(decision => decision.code !== "worded" && getEventTraits(decision).notification);
	const findLeaks = decisions => decisions.filter(decision => formatEvent(decision, START_TIME).includes(PRIVATE));
	expect(findLeaks(announced)).not.toEqual([]);
	expect(findLeaks(announced.map(stripPrivateText))).toEqual([]);
});

test.each([
	{ code: "stillBlocked", error: { kind: "limit", provider: "anthropic" }, messageKept: true },
	{ code: "restored", stop: { cause: "limit", label: "Claude 5 Hour" } },
])("$code describes a due time that has passed in the past tense", event => {
	const decision = { ...event, dueAt: START_TIME };
	expect(formatEvent(decision, START_TIME - 1)).toMatch(/Waiting until|is due to end/);
	expect(formatEvent(decision, START_TIME + 1)).toContain("was due to end");
});
