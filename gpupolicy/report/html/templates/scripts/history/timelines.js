// Goes to the timeline of the host that #host=NAME asks for, or says how to make that timeline.
const timelines = [...document.querySelectorAll("#timelines > details")];
const timelineHosts = timelines.map(box => box.querySelector("summary .name").textContent);

function showTimeline() {
  const {host} = parseAddress(location.hash, timelineHosts);
  const problem = document.getElementById("address-problem");
  problem.replaceChildren();
  if (!host) return;
  const boxes = hostsInAddress(host, timelineHosts).map(number => timelines[number]);
  if (boxes.length) {
    for (const box of boxes) box.open = true;
    boxes[0].scrollIntoView();
    boxes[0].querySelector("summary").focus({preventScroll: true});
  } else {
    const command = make("code", "", `gpupolicy history FILE --host ${/^[\w.-]+$/.test(host) ? host : "NAME"}`);
    problem.append(`This page has no timeline of "${host}". `, command, " makes it.");
    problem.scrollIntoView();
  }
}

addEventListener("hashchange", showTimeline);
showTimeline();
