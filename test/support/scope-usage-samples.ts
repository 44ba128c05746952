// Runs each usage sample through omp's parser, usage.json and our scoping, and prints the window ids as JSON.
// It is a process of its own because omp's parsers write to the home directory. It makes no network request.

import { dirname, join } from "node:path";
import { GetUserStatusResponseSchema } from "@oh-my-pi/pi-catalog/discovery/devin-proto";
import { create, toBinary } from "@oh-my-pi/pi-catalog/discovery/protobuf";
import { createAccount, scopeAccount } from "../../extension/omp/usage-report";
import { readUsageFile, writeProviderUsage } from "../../store/usage-file";
import { EMPTY_USAGE } from "../../usage-client";
import { USAGE_SAMPLES } from "./usage-samples";

const REGISTRY_MODULE = "@oh-my-pi/pi-ai/usage/registry";
const modules = { ai: await import("@oh-my-pi/pi-ai"), usageRegistry: await import(REGISTRY_MODULE) };
const storeDirectory = join(process.env.HOME, "store");

/** Returns every provider that a usage module exports, by id. omp's default list lacks some, such as LiteLLM. */
async function findUsageProviders() {
	const cwd = dirname(Bun.resolveSync(REGISTRY_MODULE, import.meta.dirname));
	const paths = [...new Bun.Glob("**/*.ts").scanSync({ cwd, absolute: true })];
	const exported = (await Promise.all(paths.map(path => import(path)))).flatMap(module => Object.values(module));
	const providers = [...exported, ...modules.usageRegistry.DEFAULT_USAGE_PROVIDERS].filter(value => value?.fetchUsage);
	return new Map(providers.map(provider => [provider.id, provider]));
}

function createResponse({ provider, body, routes = {} }, url) {
	if (provider === "devin") {
		return new Response(toBinary(GetUserStatusResponseSchema, create(GetUserStatusResponseSchema, body)));
	}
	return Response.json(Object.entries(routes).find(([path]) => String(url).includes(path))?.[1] ?? body);
}

async function scopeSample(usageProvider, sample) {
	const { provider, credential = { type: "api_key", apiKey: "sample" } } = sample;
	const fetch = async url => createResponse(sample, url);
	const report = await usageProvider.fetchUsage({ provider, credential }, { fetch });
	if (!report) return "omp could not parse the sample";
	writeProviderUsage(storeDirectory, provider, { ...EMPTY_USAGE, accounts: [createAccount(modules, report)] });
	const [account] = readUsageFile(storeDirectory).value.providers[provider].accounts;
	const getWindowIds = scoping =>
		Object.fromEntries(
			Object.keys(sample.gating).map(model => {
				const { windows } = scopeAccount(modules, account, { provider, model }, scoping);
				return [model, windows.map(({ id }) => id)];
			}),
		);
	return { gating: getWindowIds("gating"), counting: getWindowIds("counting") };
}

const usageProviders = await findUsageProviders();
const windowIds = {};
for (const [name, sample] of Object.entries(USAGE_SAMPLES)) {
	windowIds[name] = await scopeSample(usageProviders.get(sample.provider), sample);
}
console.log(JSON.stringify({ providerIds: [...usageProviders.keys()], windowIds }));
