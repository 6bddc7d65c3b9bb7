"use strict";
// Makes elements. Everything from a report or from the address is set as text, and never as markup.

// Returns a new element. Each child is an element or text, and empty ones are left out.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

// Returns the data that a template wrote for its scripts.
function pageData() {
  return JSON.parse(document.getElementById("data").textContent);
}

