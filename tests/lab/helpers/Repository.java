// Repository.java DIRECTORY PORT THREADS: a small object store on a pool of threads. Each path of a
// request is one way in which such servers are built.
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.FileOutputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicLong;

public class Repository {
    static final byte[] OBJECT = new byte[16384];
    static final int CALL_MILLISECONDS = 10;
    static final AtomicLong count = new AtomicLong();
    static Path directory;
    static FileOutputStream journal;

    static void store() throws IOException {
        long number = count.incrementAndGet();
        Files.write(directory.resolve("object-" + number % 1000), OBJECT);
        synchronized (journal) {
            journal.write(("stored " + number + "\n").getBytes());
            journal.getFD().sync();
        }
    }

    static void call() {
        try {
            Thread.sleep(CALL_MILLISECONDS);
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    static void serve(HttpExchange exchange) throws IOException {
        switch (exchange.getRequestURI().getPath()) {
            case "/journal" -> store();
            case "/locked-call" -> {
                synchronized (Repository.class) {
                    call();
                }
            }
            case "/call" -> call();
            default -> { }
        }
        exchange.sendResponseHeaders(204, -1);
        exchange.close();
    }

    public static void main(String[] arguments) throws IOException {
        directory = Path.of(arguments[0]);
        journal = new FileOutputStream(directory.resolve("journal").toFile(), true);
        var pool = (ThreadPoolExecutor) Executors.newFixedThreadPool(Integer.parseInt(arguments[2]));
        pool.prestartAllCoreThreads();
        var server = HttpServer.create(new InetSocketAddress(Integer.parseInt(arguments[1])), 512);
        server.createContext("/", Repository::serve);
        server.setExecutor(pool);
        server.start();
    }
}
