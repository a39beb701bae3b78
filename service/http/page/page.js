// A client of the JSON API. Whatever comes from the server goes into the page as text, never as HTML.

const REFRESH_MS = 2000;
const byId = (id) => document.getElementById(id);

async function call(service, rpc, request) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`factord.v1.${service}/${rpc}`, {
    method: "POST",
    headers: {"Content-Type": "application/json", ...(token && {Authorization: `Bearer ${token}`})},
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(10000),
  }).catch(() => {
    throw new Error("the server does not answer");
  });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.message), {code: reply.code});
  return reply;
}

async function list(service, rpc, field, request = {}) {
  const entries = [];
  let page_token = "";
  do {
    const page = await call(service, rpc, {...request, page_size: 1000, page_token});
    entries.push(...page[field]);
    page_token = page.next_page_token;
  } while (page_token);
  return entries;
}

// Formats

const count = (number) => Number(number).toLocaleString("en");
const short = (number) => Number(number).toPrecision(3);
const words = (name, skipped = 1) => name.toLowerCase().split("_").slice(skipped).join(" ");

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB` : `${bytes} B`;
}

function duration(seconds) {
  const [unit, length] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(
    ([, least]) => seconds >= least) ?? ["second", 1];
  return (seconds / length).toLocaleString(
    "en", {style: "unit", unit, unitDisplay: "long", maximumSignificantDigits: 2});
}

// Elements

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const note = (text, className = "faint") => element("span", {className}, text);

// A heading that starts with # is that of a column of numbers.
function table(headings, rows, ifEmpty) {
  if (rows.length === 0) return note(ifEmpty);
  const line = (tag, cells) => element("tr", {}, ...cells.map(
    (cell, i) => element(tag, {className: headings[i].startsWith("#") ? "number" : ""}, cell)));
  return element("table", {}, line("th", headings.map((heading) => heading.replace("#", ""))),
                 ...rows.map((row) => line("td", row)));
}

// What has not changed stays, with its selection and its focus.
function show(id, content) {
  const node = content instanceof Node ? content : document.createTextNode(content);
  if (!byId(id).firstChild?.isEqualNode(node)) byId(id).replaceChildren(node);
}

function lossCurve(losses) {
  if (losses.length === 0) return note("No Train call since the server started.");
  let examples = 0;
  const points = losses.map((point) => [examples += Number(point.examples), point.loss]);
  const top = Math.max(...losses.map((point) => point.loss)) || 1;
  const placed = points.map(([x, y]) => `${60 + 430 * x / examples},${190 - 180 * y / top}`);
  const label = (x, y, text) => shape("text", {x, y, "text-anchor": "end"}, text);
  return shape("svg", {viewBox: "0 0 500 212", role: "img",
                       "aria-label": `The latest loss is ${short(points.at(-1)[1])}`},
    shape("path", {d: "M60 10V190H490"}),
    shape("polyline", {points: [placed[0], ...placed].join(" ")}),  // So that one point is a dot.
    label(54, 16, short(top)), label(54, 193, "0"),
    label(490, 207, `${count(examples)} examples since the server started`));
}

// The parts of the page

function kindOf(spec) {
  if (!spec) return "";
  if (spec.graph) return "graph";
  return spec.kind ? `${words(spec.kind).replace(" ", "_")}, ${words(spec.task)}` : "tables";
}

function showModels(models, chosen) {
  const row = (model) => [
    element("a", {href: `#${model.name}`, ariaCurrent: model.name === chosen ? "true" : null}, model.name),
    model.aliases.join(", "),
    note(words(model.state, 2), model.state === "MODEL_STATE_READY" ? "good" : "bad"),
    kindOf(model.spec),
    count(model.version),
    count(model.tables.reduce((rows, each) => rows + Number(each.rows), 0)),
    count(model.history_pairs),
    size(model.memory_bytes),
  ];
  show("models", table(["Name", "Aliases", "State", "Kind", "#Version", "#Rows", "#History", "#Memory"],
                       models.map(row), "None yet. This makes one: factord fit MODEL FILE"));
}

function showJobs(jobs) {
  const outcome = (job) => {
    if (job.state === "JOB_STATE_RUNNING") return element("progress", {value: job.progress?.fraction ?? 0});
    if (job.state !== "JOB_STATE_SUCCEEDED") return note(job.error, "bad");
    if (job.notice) return note(job.notice);
    const held = job.progress?.validation ?? {};
    const measure = ["ndcg", "log_loss", "rmse"].find((name) => name in held);
    return `version ${job.version}` + (!measure ? "" :
      `; held-out ${words(measure, 0)} ${short(held[measure])}, baseline ${short(held[`baseline_${measure}`])}`);
  };
  const row = (job) => [job.id, job.model, job.automatic ? "refit" : "fit", words(job.state, 2),
                        count(job.progress?.rows ?? 0), outcome(job)];
  show("jobs", table(["Id", "Model", "Kind", "State", "#Rows", "Outcome"], jobs.reverse().map(row),
                     "None since the server started."));
}

function placementRows(plan) {
  return (plan?.replicas ?? []).flatMap((replica, number) => {
    const nodes = new Map();
    for (const step of replica.forward.filter((each) => !each.source_device)) {
      nodes.set(step.device, [...nodes.get(step.device) ?? [], step.node]);
    }
    return [...nodes].map(([device, names]) =>
      [String(number), `${Math.round(100 * replica.share)}%`, device, names.join(", ")]);
  });
}

function halfLife({half_life_visits: visits, half_life_seconds: seconds}) {
  if (!visits) return "";
  const counted = `${visits.toLocaleString("en", {maximumSignificantDigits: 2})} visits`;
  return seconds ? `${counted}, about ${duration(seconds)}` : counted;
}

// The heaviest type comes first.
function eventWeights(weights) {
  return element("div", {}, ...Object.entries(weights).sort(
    ([a, first], [b, second]) => second - first || a.localeCompare(b)).map(
    ([type, weight]) => element("div", {}, element("bdi", {}, type), ` ${weight.toFixed(2)}`)));
}

function showSignals(signals) {
  byId("signal-card").hidden = signals.length === 0;
  show("signals", table(["Name", "#Weight", "", "Half-life", "Event weights"], signals.map((signal) => [
    signal.name,
    signal.weight ? `${(100 * signal.weight).toFixed(1)}%` : note("off"),
    element("meter", {value: signal.weight, ariaLabel: `The weight of ${signal.name}`}),
    halfLife(signal),
    eventWeights(signal.event_weights),
  ]), ""));
}

function showModel({model, losses}, checkpoints) {
  const hasGraph = Boolean(model.spec?.kind || model.spec?.graph);
  byId("loss-card").hidden = byId("placement-card").hidden = !hasGraph;
  byId("try-card").hidden = !model.row_form?.searches_items;
  if (byId("name").textContent !== model.name) show("answer", "");
  show("name", model.name);
  show("notice", model.state_reason);
  showSignals(model.signals);
  show("losses", lossCurve(losses));
  const quality = model.quality;
  show("quality", !quality ? "" : `Live ${words(quality.measure)}: ${short(quality.value)}, ` +
                                  `where the ${quality.baseline_name} baseline has ${short(quality.baseline)}.`);
  show("tables", table(["Name", "#Rows", "#Width", "#Steps"], model.tables.map(
    (each) => [each.name, count(each.rows), count(each.spec.width), count(each.steps)]), "None."));
  show("placement", table(["#Replica", "#Share", "Device", "Nodes"], placementRows(model.plan),
                          "The graph cannot run here."));
  show("checkpoints", table(["Name", "#Version", "#Size", "Taken", ""], checkpoints.map((each) => [
    each.name, count(each.version), size(each.bytes),
    each.create_time ? new Date(each.create_time).toLocaleString() : "",
    each.error ? note(each.error, "bad") : note(each.automatic ? "automatic" : ""),
  ]), "None."));
}

// Behaviour

async function read() {
  const [models, jobs] = await Promise.all(
    [list("ModelService", "ListModels", "models"), list("ModelService", "ListJobs", "jobs")]);
  const model = (models.find((each) => `#${each.name}` === location.hash) ?? models[0])?.name;
  const details = model && await Promise.all([
    call("ModelService", "GetModel", {model, with_losses: true}),
    list("CheckpointService", "ListCheckpoints", "checkpoints", {model}),
  ]);
  return {models, jobs, model, details};
}

let latest = 0;
let timer;

async function refresh() {
  const turn = ++latest;
  const seen = await read().catch((error) => ({error}));
  if (turn !== latest) return;
  clearTimeout(timer);
  const locked = seen.error?.code === "unauthenticated";
  if (!locked) timer = setTimeout(refresh, REFRESH_MS);
  byId("sign-in").hidden = !locked;
  if (locked || !seen.error) {
    byId("overview").hidden = byId("job-list").hidden = locked;
    byId("model").hidden = !seen.details;
  }
  if (locked && !sessionStorage.getItem("token")) return show("health", note("Sign in"));
  if (seen.error) return show("health", note(seen.error.message, "bad"));
  show("health", note("Ready", "good"));
  showModels(seen.models, seen.model);
  showJobs(seen.jobs);
  if (seen.details) showModel(...seen.details);
}

// Splits a field such as "brand=Acme=1.5" at its last equals sign.
function nameAndNumber(id, form) {
  const text = byId(id).value.trim();
  if (!text) return [];
  const [, name, number] = text.match(/^(.*)=(\d*\.?\d+)$/) ?? [];
  if (!number) throw new Error(`write "${text}" as ${form}`);
  return [[name, Number(number)]];
}

function reasons({parts, because, because_titles: titles}) {
  const shares = parts.filter((part) => part.share >= 0.005).map(
    (part) => `${part.signal} ${Math.round(100 * part.share)}%`);
  return [shares.join(", "), because.map((item, i) => titles[i] || item).join("; ")];
}

async function recommend() {
  const user = byId("user").value;
  const request = {
    model: byId("name").textContent, k: 5, with_titles: true, explain: byId("explain").checked,
    boosts: nameAndNumber("boost", "TAG=FACTOR").map(([tag, factor]) => ({tag, factor})),
    max_per_tag: nameAndNumber("limit", "PREFIX=COUNT").map(([prefix, most]) => ({prefix, count: most})),
  };
  if (user) request.users = {strings: [user]};
  const [{items, titles, scores, source, explanations}] =
    (await call("ModelService", "Recommend", request)).results;
  const rows = items.map((item, i) =>
    [item, titles[i] ?? "", short(scores[i]), words(source), ...request.explain ? reasons(explanations[i]) : []]);
  const headings = ["Item", "Title", "#Score", "Source", ...request.explain ? ["Signals", "Because of"] : []];
  return table(headings, rows, "No item is eligible.");
}

byId("try").addEventListener("submit", async (event) => {
  event.preventDefault();
  show("answer", await recommend().catch((error) => note(error.message, "bad")));
});

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  // A header can hold no more than this, and neither can a token.
  sessionStorage.setItem("token", byId("token").value.trim().replace(/[^!-~]/g, "?"));
  byId("token").value = "";
  refresh();
});

addEventListener("hashchange", refresh);
refresh();
