// The address's fragment is the whole view: a topic's name, or after a "?" the list's filters.

/** The chosen topic, or "" on the list. */
export function chosenTopic() {
  const fragment = location.hash.slice(1);
  if (fragment.startsWith("?")) return "";
  try {
    return decodeURIComponent(fragment);
  } catch {
    return fragment;
  }
}

/** @param {string} topic */
export const linkTo = (topic) => `#${encodeURIComponent(topic)}`;

export const listOptions = () => new URLSearchParams(location.hash.startsWith("#?") ? location.hash.slice(2) : "");

/** An empty value takes an option away. Any change but of `offset` goes back to the first page. @param {Record<string, string>} changes */
export function changeListOptions(changes) {
  const options = listOptions();
  for (const [name, value] of Object.entries({ offset: "", ...changes })) {
    if (value) options.set(name, value);
    else options.delete(name);
  }
  location.replace(`#?${options}`);
}
