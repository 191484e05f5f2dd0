"""Settings for a small Spark that starts quickly and stays on loopback."""

import socket

import pyspark


def on_loopback(folder):
    (folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    options = f"-Djdk.net.hosts.file={folder}/hosts -Djava.io.tmpdir={folder}"
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": f"{options} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.local.dir": str(folder),
    }
    return pyspark.SparkConf().setAll(settings.items())
