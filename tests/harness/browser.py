"""Headless Chromium, for looking at HTML reports."""

import json
import os
import shutil
from contextlib import contextmanager

import rigs

DESKTOP = 1200
PHONE = 390
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
         "--disable-dev-shm-usage"]


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, width=DESKTOP, scheme="light"):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.errors()
        self.requests()
        self.driver.get(path.as_uri())

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def errors(self):
        """What the console has logged since the page was opened."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """Every URL asked for since then, the page's own included."""
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        return [event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"]

    def hover(self, selector):
        """Move the pointer onto an element, and return the tooltip's text."""
        x, y = self.driver.execute_script("""
            const element = document.querySelector(arguments[0]);
            element.scrollIntoView({block: "center"});
            const box = element.getBoundingClientRect();
            return new Promise(done => requestAnimationFrame(() => requestAnimationFrame(
                () => done([box.x + box.width / 2, box.y + box.height / 2]))));""", selector)
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent",
                                    {"type": "mouseMoved", "x": x, "y": y})
        return self.evaluate("document.querySelector('#tip:not([hidden])')?.textContent")


@contextmanager
def chromium():
    rigs.need("chromedriver")
    try:
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service
    except ImportError as error:
        raise rigs.MissingPackage("Python's selenium is not installed") from error
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or shutil.which("chromium-browser") or ""
    # Chromium does not start as root with its sandbox on.
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    try:
        driver.get("about:blank")
        yield Browser(driver)
    finally:
        driver.quit()
