// Reads and writes the part of the address after "#", such as #controls&text=gpu0*&status=fail&host=gpu05.
// A view has a section, the values of the filter by their names, and the name of the open host.

// A "%" that starts no escape is itself, as someone would type it.
function decodePart(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text.replace(/(?:%[0-9a-f]{2})+/gi, escapes => {
      const bytes = escapes.slice(1).split("%").map(digits => parseInt(digits, 16));
      return new TextDecoder().decode(Uint8Array.from(bytes));
    });
  }
}

// Leaves alone the signs of lists and PCI addresses, so that the address stays readable.
function encodePart(text) {
  const escaped = new URLSearchParams({text}).toString().slice("text=".length);
  return escaped.replaceAll("+", "%20").replaceAll("%2C", ",").replaceAll("%3A", ":");
}

function parseAddress(hash, hostNames) {
  const view = {section: "", filter: {}, host: ""};
  // A name that was typed after "#host=" may have an "&" or a "%" that is not escaped.
  if (hash.startsWith("#host=")) {
    const typed = hash.slice("#host=".length);
    const host = [decodePart(typed), typed].find(name => hostNames.includes(name));
    if (host) return {...view, host};
  }
  for (const field of hash.slice(1).split("&").filter(Boolean)) {
    const [name, ...rest] = field.split("=");
    const value = decodePart(rest.join("="));
    if (!rest.length) {
      view.section = decodePart(name);
    } else if (name === "host") {
      view.host = value;
    } else if (value) {
      view.filter[name] = value;
    }
  }
  return view;
}

// Returns the numbers of the hosts that a name in the address can mean. Some programs write a space as "+".
function hostsInAddress(name, hostNames) {
  if (hostNames.includes(name)) return [hostNames.indexOf(name)];
  const names = hostNames.map(searchForm);
  const named = hostsNamed(searchForm(name.trim()), names);
  return named.length ? named : hostsNamed(searchForm(name.replaceAll("+", " ")), names);
}

function formatAddress(view) {
  const fields = [];
  if (view.section) fields.push(encodePart(view.section));
  for (const [name, value] of Object.entries({...view.filter, host: view.host})) {
    if (value) fields.push(`${name}=${encodePart(value)}`);
  }
  const page = location.href.split("#")[0];
  return fields.length ? `${page}#${fields.join("&")}` : page;
}

