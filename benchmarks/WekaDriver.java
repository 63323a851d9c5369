import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.Reader;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.HashMap;
import java.util.Map;
import weka.classifiers.Classifier;
import weka.core.Instances;

/**
 * Runs Weka's classifiers for weka.py, through their public interface. It answers each
 * tab-separated line on standard input with one line:
 *
 *   load NAME FILE TRAIN_ROWS TEST_ROWS   ->  ok
 *   run NAME CLASS                        ->  CPU seconds of fit plus predict
 */
public class WekaDriver {
    public static void main(String[] arguments) throws Exception {
        Map<String, Instances[]> splits = new HashMap<>();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split("\t");
            if (words[0].equals("load")) {
                Instances all = read(words[2]);
                splits.put(words[1], new Instances[] {pick(all, words[3]), pick(all, words[4])});
                System.out.println("ok");
            } else {
                Instances[] split = splits.get(words[1]);
                System.out.println(run(Classifier.forName(words[2], null), split[0], split[1]));
            }
        }
    }

    static Instances read(String path) throws Exception {
        try (Reader text = Files.newBufferedReader(Paths.get(path), StandardCharsets.ISO_8859_1)) {
            Instances all = new Instances(text);
            all.setClassIndex(all.numAttributes() - 1);
            return all;
        }
    }

    static Instances pick(Instances all, String rows) {
        Instances picked = new Instances(all, 0);
        for (String row : rows.split(",")) picked.add(all.instance(Integer.parseInt(row)));
        return picked;
    }

    static double run(Classifier classifier, Instances train, Instances test) throws Exception {
        Instances copy = new Instances(train), unlabelled = new Instances(test);
        int size = test.numInstances();
        for (int row = 0; row < size; row++) unlabelled.instance(row).setClassMissing();
        var clock = ManagementFactory.getThreadMXBean();
        long start = clock.getCurrentThreadCpuTime();
        classifier.buildClassifier(copy);
        for (int row = 0; row < size; row++) classifier.classifyInstance(unlabelled.instance(row));
        return (clock.getCurrentThreadCpuTime() - start) / 1e9;
    }
}
