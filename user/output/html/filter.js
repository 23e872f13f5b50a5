// From what is typed to a condition: {key, negated, text} as --where has it, or {text} for a search in all names.

const KEYS = data.command_line.keys;
/** A name that several of them have stands for the first. */
const NAMED_KEYS = ("service comm pid container pod cgroup host type mapping data symbol srcline own_srcline field variable via " +
  "object dso caller page_size locality kernel_work type_miss page_miss op level").split(" ");

const keyValues = new Map([["host", new Set(hostSteps.map(step => step.host))], ...dimensions.flatMap((values, at) =>
  data.facts.dimensions[at].columns.map(key => [key, new Set(values.map(value => value[key]))]))]);

const withoutTag = name => name.replace(/^(struct|class|union|enum) /, "");
const belowRoot = path => path.replace(/^\/sys\/fs\/cgroup(\/unified)?/, "").replace(/^\/+|\/+$/g, "");

/** As text_matches() in user/profile/filter.c. */
const SHORTHANDS = {
  type(name, typed) {
    const bare = withoutTag(name), wanted = withoutTag(typed);
    return name.startsWith(typed.slice(0, typed.length - wanted.length)) && bare.endsWith(wanted) &&
      /(^|[:.$])$/.test(bare.slice(0, bare.length - wanted.length));
  },
  cgroup: (name, typed) => belowRoot(name) === belowRoot(typed),
  id: (name, typed) => typed.length >= 12 && name.startsWith(typed),
  function: (name, typed) => name.startsWith(typed + "("),
  "file-name": (name, typed) => lastPart(name) === typed,
  path: (name, typed) => name === lastPart(typed),
  data: (name, typed) => (name.startsWith("/") ? lastPart(name) : withoutTag(name)) === typed,
};

function bytesIn(word) {
  const [, number, unit] = word.match(/^([\d.]+) ?([kmg]?)(?:i?b)?$/) ?? [];
  return number * 1024 ** ["", "k", "m", "g"].indexOf(unit);
}

function valueMatches(key, value, typed) {
  const { shorthand, is_text: isText } = KEYS[key], word = typed.toLowerCase();
  if (value === null) return typed === "null" || !isText && word === "unknown";
  if (typeof value === "boolean") return (value ? ["yes", "true", "1"] : ["no", "false", "0"]).includes(word);
  if (typeof value === "number")
    return typed !== "" && value === (key.endsWith("page_size") ? bytesIn(word) : Number(typed));
  if (!isText) return value.toLowerCase() === word;
  if (key.endsWith("srcline") && !/:\d+$/.test(typed)) value = value.replace(/:\d+$/, "");
  return value === typed || Boolean(SHORTHANDS[shorthand]?.(value, typed));
}

const matchingValues = (key, typed) => new Set([...keyValues.get(key) ?? []].filter(value => valueMatches(key, value, typed)));
/** A word or a size that no sample has. It may be one that --where refuses. */
const isStray = ({ key, text }) => keyValues.has(key) && !KEYS[key].is_text && !/^\d+$/.test(text) && !matchingValues(key, text).size;
const conditionText = ({ key, negated, text }) => key ? `${key}${negated ? "!" : ""}=${text}` : text;

/** The conditions that a text may stand for, the likeliest first. */
function readings(typed) {
  // As in filter_add(): in "key= value" the space is part of a name.
  const [, name, spare, negated, text] = typed.match(/^(\w+)( *)(!?)=(.*)$/) ?? [];
  const key = data.command_line.aliases[name?.toLowerCase()] ?? name?.toLowerCase();
  if (Object.hasOwn(KEYS, key)) return [{ key, negated: Boolean(negated), text: spare || !KEYS[key].is_text ? text.trimStart() : text }];
  // The reports add these words to names, and print reasons with spaces.
  const names = [typed, typed.replace(/ (\(global\)|file|segment)$|^pid /, ""), typed.replace(/^\((.*)\)$/, "$1").replaceAll(" ", "-")];
  const named = NAMED_KEYS.map(key => ({ key, text: names.find(name => matchingValues(key, name).size) }));
  return [...named.filter(reading => reading.text), { text: typed }];
}

/** A function that tells whether a fact has the value or the text. */
function testOf({ key, text }) {
  if (key) {
    const values = matchingValues(key, text), half = KEYS[key].is_who ? "who" : "what";
    return fact => values.has(fact[half][key]);
  }
  // The reports shorten names with "…", and join them with these words.
  const pieces = text.toLowerCase().split(/…| (?:via|from|as|in) /).filter(piece => piece);
  const namesOf = half => half.names ??= NAMED_KEYS.map(key => half[key] ?? "").join("\n").toLowerCase();
  return fact => pieces.every(piece => namesOf(fact.what).includes(piece) || namesOf(fact.who).includes(piece));
}
